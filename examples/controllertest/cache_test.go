package controllertest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/logbook/logbook/store"
)

// The cache needs no apiserver: its informer reads a collection.
func TestACacheRunsOnACollectionWithItsSelector(t *testing.T) {
	db, err := store.OpenMemory()
	require.NoError(t, err)
	defer db.Close()
	configMaps, err := store.NewCollection(db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"})
	require.NoError(t, err)
	create := func(name, app string) {
		_, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, Labels: map[string]string{"app": app}}})
		require.NoError(t, err)
	}
	create("listed", "web")
	create("other", "db")

	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("ConfigMap"), meta.RESTScopeNamespace)
	selector := labels.SelectorFromSet(labels.Set{"app": "web"})
	cached, err := cache.New(&rest.Config{}, cache.Options{
		Mapper:               mapper,
		DefaultLabelSelector: selector,
		NewInformer: func(_ toolscache.ListerWatcher, obj runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			return toolscache.NewSharedIndexInformer(configMaps.ListWatch("").WithLabelSelector(selector.String()), obj, resync, indexers)
		},
	})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { assert.NoError(t, cached.Start(ctx)) })
	require.True(t, cached.WaitForCacheSync(ctx))

	awaitNames := func(want ...string) {
		assert.EventuallyWithT(t, func(t *assert.CollectT) {
			var list corev1.ConfigMapList
			require.NoError(t, cached.List(ctx, &list))
			var names []string
			for _, item := range list.Items {
				names = append(names, item.Name)
			}
			assert.ElementsMatch(t, want, names)
		}, time.Minute, time.Millisecond)
	}
	awaitNames("listed")
	create("another", "db")
	create("watched", "web")
	awaitNames("listed", "watched")
}
