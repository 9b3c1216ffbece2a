package fake_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/fake"
)

func TestAListenerServesTheHolderOfItsKubeconfig(t *testing.T) {
	f := start(t)
	config := must(clientcmd.RESTConfigFromKubeConfig(must(f.Listen())))
	remote := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default")
	w := must(remote.Watch(f.ctx, all))
	f.put("a")
	assert.Equal(t, "a", (<-w.ResultChan()).Object.(*corev1.ConfigMap).Name)

	f.Inject(fake.Fault{Match: fake.Match{Verb: "delete"}, Err: errors.New("unplugged")})
	err := remote.Delete(f.ctx, "a", remove)
	require.Error(t, err)
	assert.Zero(t, codeOf(err), "a connection error")
	assert.Equal(t, 401, codeOf(failure(kubernetes.NewForConfigOrDie(rest.AnonymousClientConfig(config)).CoreV1().Pods("").List(f.ctx, all))))

	require.NoError(t, f.Close())
	for range w.ResultChan() { // it must end
	}
	assert.ErrorIs(t, failure(f.Listen()), store.ErrClosed)
}

func TestAggregatedDiscoverySaysWhatTheOldOneSays(t *testing.T) {
	f := start(t, withWidgets)
	resourcesBy := func(legacy bool) (described []metav1.APIResource) {
		client := discovery.NewDiscoveryClientForConfigOrDie(f.Config())
		client.UseLegacyDiscovery = legacy
		_, byVersion, _, err := client.GroupsAndMaybeResources()
		require.NoError(t, err)
		require.Equal(t, legacy, byVersion == nil)
		_, lists, err := client.ServerGroupsAndResources()
		require.NoError(t, err)
		for _, list := range lists {
			for _, r := range list.APIResources {
				described = append(described, metav1.APIResource{
					Name: list.GroupVersion + " " + r.Name, Kind: r.Kind, Namespaced: r.Namespaced, Verbs: r.Verbs, ShortNames: r.ShortNames,
				})
			}
		}
		return described
	}
	assert.ElementsMatch(t, resourcesBy(true), resourcesBy(false))
}

func TestUsingASharedClusterLeavesNoNewGoroutine(t *testing.T) {
	f := start(t)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	events := f.client.CoreV1().Events("default")
	must(events.Create(f.ctx, &corev1.Event{ObjectMeta: named("e"), InvolvedObject: corev1.ObjectReference{Namespace: "default", Name: "p", UID: "u"}}, create))
	for _, selector := range []string{"involvedObject.name=p", "involvedObject.uid=u"} {
		assert.Len(t, must(events.List(f.ctx, metav1.ListOptions{FieldSelector: selector})).Items, 1)
	}
}
