package apistorage_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/apis/example"
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/upstream"
)

var (
	scheme      = upstream.Scheme
	codecs      = upstream.Codecs
	podCodec    = upstream.PodCodec
	pods        = upstream.Pods
	newPod      = (&example.Pod{}).DeepCopyObject
	newPodList  = (&example.PodList{}).DeepCopyObject
	newStorage  = upstream.NewStorage
	storedBytes = upstream.StoredBytes
)

func podNamed(name string) *example.Pod {
	return &example.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}}
}

func nodeOf(obj runtime.Object) string {
	return obj.(*example.Pod).Spec.NodeName
}

// openDB opens a DB in dir, or in memory if that is empty.
func openDB(t testing.TB, dir string, options ...store.Option) *store.DB {
	t.Helper()
	open := store.OpenMemory
	if dir != "" {
		open = func(options ...store.Option) (*store.DB, error) { return store.Open(dir, options...) }
		storetest.CleanupDir(t, dir)
	}
	db, err := open(options...)
	require.NoError(t, err)
	storetest.Cleanup(t, db)
	return db
}

func create(t testing.TB, s storage.Interface, pod *example.Pod) *example.Pod {
	t.Helper()
	var out example.Pod
	require.NoError(t, s.Create(context.Background(), "/pods/ns/"+pod.Name, pod, &out, 0))
	return &out
}

func from(version string) storage.ListOptions {
	return storage.ListOptions{ResourceVersion: version, Predicate: storage.Everything, Recursive: true}
}

func list(t testing.TB, s storage.Interface, opts storage.ListOptions) *example.PodList {
	t.Helper()
	var out example.PodList
	require.NoError(t, s.GetList(context.Background(), "/pods", opts, &out))
	return &out
}

func startWatch(ctx context.Context, t testing.TB, s storage.Interface, opts storage.ListOptions) watch.Interface {
	t.Helper()
	w, err := s.Watch(ctx, "/pods", opts)
	require.NoError(t, err)
	t.Cleanup(w.Stop)
	return w
}

// next returns the next event as "TYPE name", with its object.
func next(t testing.TB, w watch.Interface) (string, runtime.Object) {
	t.Helper()
	select {
	case event, open := <-w.ResultChan():
		require.True(t, open, "the watch has ended")
		accessor, err := meta.Accessor(event.Object.DeepCopyObject())
		require.NoError(t, err, "%v", event.Object)
		return string(event.Type) + " " + accessor.GetName(), event.Object
	case <-time.After(wait.ForeverTestTimeout):
		require.FailNow(t, "no event came")
		return "", nil
	}
}

func expect(t testing.TB, w watch.Interface, want ...string) {
	t.Helper()
	for _, event := range want {
		got, _ := next(t, w)
		require.Equal(t, event, got)
	}
}

func namesIn(list *example.PodList) (names []string) {
	for _, pod := range list.Items {
		names = append(names, pod.Name)
	}
	return names
}
