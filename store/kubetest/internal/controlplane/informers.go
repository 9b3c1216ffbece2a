package controlplane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/cluster/server"
)

// newLiveInformers returns a factory whose listers read the store itself. So admission and RBAC see each
// write that has returned, with nothing to start and no cache to wait for.
func newLiveInformers(s *server.Server, c *catalog) informers.SharedInformerFactory {
	factory := informers.NewSharedInformerFactory(nil, 0)
	for k, example := range c.examples {
		factory.InformerFor(example, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
			return liveInformer{indexer: liveIndexer{server: s, resource: k.Resource(), indexes: new(sync.Map)}}
		})
	}
	return factory
}

// liveInformer has the methods that the plugins use.
type liveInformer struct {
	cache.SharedIndexInformer
	synced
	indexer liveIndexer
}

func (i liveInformer) GetIndexer() cache.Indexer                                     { return i.indexer }
func (i liveInformer) GetStore() cache.Store                                         { return i.indexer }
func (i liveInformer) HasSynced() bool                                               { return i.synced.HasSynced() }
func (i liveInformer) HasSyncedChecker() cache.DoneChecker                           { return i.synced }
func (liveInformer) RunWithContext(context.Context)                                  {}
func (liveInformer) RemoveEventHandler(cache.ResourceEventHandlerRegistration) error { return nil }

func (i liveInformer) AddIndexers(indexers cache.Indexers) error {
	for name, index := range indexers {
		i.indexer.indexes.Store(name, index)
	}
	return nil
}

// AddEventHandler tells of the objects that exist, and of no later change: the plugins that have handlers are made anew after one.
func (i liveInformer) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	for _, obj := range i.indexer.List() {
		handler.OnAdd(obj, true)
	}
	return synced{}, nil
}

type synced struct{}

func (synced) HasSynced() bool                       { return true }
func (s synced) HasSyncedChecker() cache.DoneChecker { return s }
func (synced) Name() string                          { return "the store" }

func (synced) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

// liveIndexer has the methods that listers use.
type liveIndexer struct {
	cache.Indexer
	server   *server.Server
	resource schema.GroupVersionResource
	indexes  *sync.Map // of cache.IndexFunc, by name
}

// ByIndex reads every object.
func (x liveIndexer) ByIndex(name, value string) (items []any, _ error) {
	index, found := x.indexes.Load(name)
	if !found {
		return nil, fmt.Errorf("%s have no index %q", x.resource.Resource, name)
	}
	for _, obj := range x.List() {
		values, err := index.(cache.IndexFunc)(obj)
		if err != nil {
			return nil, err
		}
		if slices.Contains(values, value) {
			items = append(items, obj)
		}
	}
	return items, nil
}

func (x liveIndexer) GetByKey(key string) (item any, exists bool, _ error) {
	name, err := cache.ParseObjectName(key)
	if err != nil || name.Name == "" {
		return nil, false, nil // no object has such a key
	}
	obj, err := x.server.Read(x.resource, name.Namespace, name.Name)
	return obj, obj != nil, err
}

func (x liveIndexer) List() []any {
	items, err := x.Index(cache.NamespaceIndex, &metav1.ObjectMeta{})
	if !errors.Is(err, store.ErrClosed) { // a plugin's goroutine may outlive the cluster for a moment
		utilruntime.HandleError(err)
	}
	return items
}

// Index knows only the index of namespaces.
func (x liveIndexer) Index(_ string, in any) (items []any, _ error) {
	all, err := x.server.ReadAll(x.resource, in.(metav1.Object).GetNamespace())
	for _, obj := range all {
		items = append(items, obj)
	}
	return items, err
}
