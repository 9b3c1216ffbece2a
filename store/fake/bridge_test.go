package fake_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/informers"
	clientfake "k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

func TestABackedClientsetKeepsItsObjectsReactorsAndActions(t *testing.T) {
	for name, newClientset := range map[string]func(...runtime.Object) *clientfake.Clientset{
		"NewClientset":       clientfake.NewClientset,
		"NewSimpleClientset": clientfake.NewSimpleClientset,
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			clientset := newClientset(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "seeded"}})
			refuse := func(verb string) {
				clientset.PrependReactor(verb, "secrets", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errors.New(verb) })
			}
			refuse("get")
			require.NoError(t, f.BackClientset(clientset))
			refuse("list")

			assert.EqualError(t, failure(clientset.CoreV1().Secrets("default").Get(f.ctx, "s", get)), "get")
			assert.EqualError(t, failure(clientset.CoreV1().Secrets("default").List(f.ctx, all)), "list")
			pods := clientset.CoreV1().Pods("default")
			pod := must(pods.Get(f.ctx, "seeded", get))
			assert.Equal(t, must(f.pods.Get(f.ctx, "seeded", get)), pod)
			pod.Status.Phase = corev1.PodRunning
			must(pods.UpdateStatus(f.ctx, pod, update))
			assert.True(t, apierrors.IsConflict(failure(pods.Update(f.ctx, pod, update))))

			require.Len(t, clientset.Actions(), 5)
			assert.True(t, clientset.Actions()[3].Matches("update", "pods/status"))
		})
	}
}

func TestEachActionReachesTheCluster(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		clientset := clientfake.NewClientset()
		require.NoError(t, f.BackClientset(clientset))
		pods, deployments := clientset.CoreV1().Pods("default"), clientset.AppsV1().Deployments("default")
		w := must(pods.Watch(f.ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=n1"}))
		defer w.Stop()

		assert.Regexp(t, "^a-.{5}$", must(pods.Create(f.ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "a-"}}, create)).Name)
		must(pods.Apply(f.ctx, corev1ac.Pod("b", "default"), metav1.ApplyOptions{FieldManager: "test"}))
		require.NoError(t, pods.Bind(f.ctx, &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "b"}, Target: corev1.ObjectReference{Name: "n1"}}, create))
		assert.NotEmpty(t, must(pods.List(f.ctx, metav1.ListOptions{Limit: 1})).Continue)
		require.NoError(t, pods.EvictV1(f.ctx, &policyv1.Eviction{ObjectMeta: named("b")}))
		require.NoError(t, pods.Delete(f.ctx, "b", *metav1.NewDeleteOptions(0)))
		assert.Equal(t, []string{"ADDED b", "MODIFIED b", "MODIFIED b", "DELETED b"}, delivered(w))
		assert.ErrorContains(t, pods.Delete(f.ctx, "", remove), "resource name may not be empty")
		require.NoError(t, pods.DeleteCollection(f.ctx, remove, all))
		assert.Empty(t, must(pods.List(f.ctx, all)).Items)

		must(deployments.Create(f.ctx, &appsv1.Deployment{ObjectMeta: named("d")}, create))
		scale := must(deployments.GetScale(f.ctx, "d", get))
		scale.Spec.Replicas = 3
		must(deployments.UpdateScale(f.ctx, "d", scale, update))
		assert.Equal(t, new(int32(3)), must(deployments.Get(f.ctx, "d", get)).Spec.Replicas)

		namespace := must(clientset.CoreV1().Namespaces().Get(f.ctx, "default", get))
		namespace.Spec.Finalizers = nil
		assert.Empty(t, must(clientset.CoreV1().Namespaces().Finalize(f.ctx, namespace, update)).Spec.Finalizers)
		assert.Equal(t, "fake logs", string(must(pods.GetLogs("b", &corev1.PodLogOptions{}).DoRaw(f.ctx))))
	})
}

func TestAnInformerRunsOnABackedClientset(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		clientset := clientfake.NewClientset()
		require.NoError(t, f.BackClientset(clientset))
		factory := informers.NewSharedInformerFactory(clientset, 0)
		cached := factory.Core().V1().ConfigMaps().Lister()
		startInformers(t, factory)
		for i := range 200 { // the stock watch panics at 101
			f.put(fmt.Sprint("c", i))
		}
		synctest.Wait()
		assert.Len(t, must(cached.List(labels.Everything())), 200)
	})
}

func TestAWatchReactorFromClientGoIsNotTakenForTheStockOne(t *testing.T) {
	clientset, mine := clientfake.NewClientset(), watch.NewFake()
	for _, resource := range []string{"pods", "*"} {
		notInlined := []func(watch.Interface, error) clienttesting.WatchReactionFunc{clienttesting.DefaultWatchReactor}
		clientset.PrependWatchReactor(resource, notInlined[0](mine, nil))
	}
	require.NoError(t, start(t).BackClientset(clientset))
	assert.Same(t, mine, must(clientset.CoreV1().Pods("default").Watch(t.Context(), all)))
}
