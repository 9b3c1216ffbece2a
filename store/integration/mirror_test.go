//go:build kubernetes

package integration

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

func TestMirrorOfKubernetes(t *testing.T) {
	config := startKubeAPIServer(t)
	for name, test := range map[string]func(*testing.T, *rest.Config){
		"pages, watches and resumes": mirrorResumes,
		"relists after a 410":        mirrorRelists,
		"notices a rebuilt cluster":  mirrorNoticesRebuild,
		"archives Events":            mirrorArchivesEvents,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, config)
		})
	}
}

func openForMirror(t *testing.T, dir string) *store.DB {
	db := must(store.Open(dir))
	storetest.CleanupDir(t, dir)
	storetest.Cleanup(t, db)
	return db
}

func followKubernetes[T codec.Object](t *testing.T, m *mirror.Mirror[T], source mirror.Source) {
	source.Name = "real"
	require.NoError(t, m.Follow(source))
	require.NoError(t, m.WaitForSync(t.Context()))
}

// awaitMirrored waits until the mirror has just these source versions, by name.
func awaitMirrored[T codec.Object](t *testing.T, m *mirror.Mirror[T], want map[string]string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		got := map[string]string{}
		for _, obj := range must(m.Collection().List(t.Context(), "", metav1.ListOptions{})).Items {
			got[mirror.OriginOf(obj).Name] = mirror.OriginOf(obj).ResourceVersion
		}
		assert.Equal(c, want, got)
	}, patience, 50*time.Millisecond)
}

func mirrorResumes(t *testing.T, config *rest.Config) {
	ctx, dir, want := t.Context(), t.TempDir(), map[string]string{}
	client := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default")
	create := func(name string) {
		want[name] = must(client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})).ResourceVersion
	}
	start := func() (*store.DB, *mirror.Mirror[*corev1.ConfigMap]) {
		db := openForMirror(t, dir)
		m := must(mirror.New(db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"}))
		followKubernetes(t, m, mirror.Source{Config: config, Namespace: "default"})
		return db, m
	}
	for i := range 600 {
		create(fmt.Sprint("c", i))
	}
	db, m := start()
	create("watched")
	awaitMirrored(t, m, want)
	require.NoError(t, db.Close())

	create("while-stopped")
	require.NoError(t, client.Delete(ctx, "c0", metav1.DeleteOptions{}))
	delete(want, "c0")
	db, m = start()
	awaitMirrored(t, m, want)
	assert.Zero(t, m.Status()[0].Lists)
	assert.EqualValues(t, 1+603, db.Stats().Revision.Revision(), "one version for each change")
}

const gadgetDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {plural: gadgets, kind: Gadget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`

type roundTripperFunc func(*http.Request) (*http.Response, error)

func (f roundTripperFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// A custom resource's watch cache starts late, so the server itself answers a watch from version 1 with a 410.
func mirrorRelists(t *testing.T, config *rest.Config) {
	ctx, client, want := t.Context(), dynamic.NewForConfigOrDie(config), map[string]string{}
	gadgets := client.Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "gadgets"})
	create := func(in dynamic.ResourceInterface, text string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(text), obj))
		return must(in.Create(ctx, obj, metav1.CreateOptions{}))
	}
	create(client.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}), gadgetDefinition)
	require.Eventually(t, func() bool { _, err := gadgets.List(ctx, metav1.ListOptions{}); return err == nil }, patience, 50*time.Millisecond)
	for _, name := range []string{"kept", "deleted"} {
		want[name] = create(gadgets, "{apiVersion: example.com/v1, kind: Gadget, metadata: {name: "+name+"}}").GetResourceVersion()
	}

	var tooOld atomic.Bool
	source := mirror.Source{Config: rest.CopyConfig(config)}
	source.Config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripperFunc(func(r *http.Request) (*http.Response, error) {
			if r.URL.Query().Has("watch") && tooOld.Swap(false) {
				r = r.Clone(r.Context())
				r.URL.RawQuery = "watch=true&resourceVersion=1"
			}
			return next.RoundTrip(r)
		})
	})
	db := openForMirror(t, t.TempDir())
	m := must(mirror.New(db, store.Resource[*unstructured.Unstructured]{APIVersion: "example.com/v1", Name: "gadgets", Kind: "Gadget", ClusterScoped: true}))
	followKubernetes(t, m, source)
	awaitMirrored(t, m, want)
	before := db.Stats().Revision.Revision()

	m.Unfollow("real")
	require.NoError(t, gadgets.Delete(ctx, "deleted", metav1.DeleteOptions{}))
	delete(want, "deleted")
	tooOld.Store(true)
	followKubernetes(t, m, source)
	awaitMirrored(t, m, want)
	assert.EqualValues(t, 1, m.Status()[0].Lists)
	assert.Equal(t, before+1, db.Stats().Revision.Revision(), "only the deletion is written")
}

func mirrorNoticesRebuild(t *testing.T, config *rest.Config) {
	m := must(mirror.New(openForMirror(t, t.TempDir()), store.Resource[*corev1.Secret]{APIVersion: "v1", Name: "secrets"}))
	followKubernetes(t, m, mirror.Source{ListerWatcher: &cache.ListWatch{
		ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			return &corev1.SecretList{ListMeta: metav1.ListMeta{ResourceVersion: "999999999"}}, nil
		},
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil },
	}})
	m.Unfollow("real")

	secret := must(kubernetes.NewForConfigOrDie(config).CoreV1().Secrets("default").Create(t.Context(),
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "new"}}, metav1.CreateOptions{}))
	var requests atomic.Int64
	counted := rest.CopyConfig(config)
	counted.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripperFunc(func(r *http.Request) (*http.Response, error) {
			requests.Add(1)
			return next.RoundTrip(r)
		})
	})
	began := time.Now()
	followKubernetes(t, m, mirror.Source{Config: counted})
	t.Logf("in sync after %v", time.Since(began))
	assert.Len(t, must(m.Collection().List(t.Context(), "", metav1.ListOptions{})).Items, 1, "as soon as WaitForSync returns")
	awaitMirrored(t, m, map[string]string{"new": secret.ResourceVersion})
	assert.EqualValues(t, 3, requests.Load(), "the check, the list and the watch")
}

func mirrorArchivesEvents(t *testing.T, config *rest.Config) {
	ctx, client := t.Context(), kubernetes.NewForConfigOrDie(config).EventsV1().Events("default")
	m, events, err := mirror.NewEventArchive(openForMirror(t, t.TempDir()), series.Config{FoldInterval: 100 * time.Millisecond})
	require.NoError(t, err)
	followKubernetes(t, m, mirror.Source{Config: config})

	began := metav1.NowMicro()
	report := func(name string, count int32) *eventsv1.Event {
		return must(client.Create(ctx, &eventsv1.Event{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Regarding: corev1.ObjectReference{Kind: "Pod", Namespace: "default", Name: "web"},
			EventTime: began, Series: &eventsv1.EventSeries{Count: count, LastObservedTime: began},
			Type: "Warning", Reason: "BackOff", Action: "Restart", ReportingController: "example.com/test", ReportingInstance: "one",
		}, metav1.CreateOptions{}))
	}
	awaitOneSeriesOf := func(count int32) {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			timeline := must(events.Timeline(ctx, series.Query{About: corev1.ObjectReference{Name: "web"}}))
			require.Len(c, timeline, 1)
			assert.Equal(c, count, series.Count(timeline[0]))
		}, patience, 50*time.Millisecond)
	}
	report("a", 3)
	folded := report("b", 4)
	awaitOneSeriesOf(7)

	folded.Series.Count = 6
	must(client.Update(ctx, folded, metav1.UpdateOptions{}))
	awaitOneSeriesOf(9)

	require.NoError(t, client.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	report("b", 8)
	awaitOneSeriesOf(11)
}
