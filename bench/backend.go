package bench

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
)

// Backend is a storage to measure.
type Backend struct {
	Name string
	// Durability says what has happened to a write when it returns. It is printed with the results.
	Durability string
	// Open starts the storage, with its files in dir, which is empty or as an
	// earlier call left it. stop ends all that it started.
	Open func(ctx context.Context, dir string, resource Resource) (s storage.Interface, stop func() error, err error)

	// Peer makes it a baseline: the other backends are compared with the best peer.
	Peer bool
	// Workloads, if set, are the only ones that it runs.
	Workloads []string
}

// Resource is what a backend is to store.
type Resource struct {
	Kind
	// History is how long replaced versions are to be kept.
	History time.Duration
}

// Decorate makes the resource's storage with upstream's kind of constructor,
// such as generic.UndecoratedStorage. The servers are etcd's URLs, if it needs any.
func (r Resource) Decorate(decorator generic.StorageDecorator, servers ...string) (s storage.Interface, destroy func(), err error) {
	config := storagebackend.NewDefaultConfig("/registry", r.Codec)
	config.Transport.ServerList, config.CompactionInterval = servers, r.History
	valueOf := func(obj runtime.Object) string { return r.FieldOf(obj.(codec.Object)) }
	// The parameters of a decorator differ between versions of k8s.io/apiserver, so a registry makes the call.
	resource := schema.GroupResource{Resource: r.Name}
	caller := &registry.Store{
		NewFunc: func() runtime.Object { return r.empty() }, NewListFunc: r.List.DeepCopyObject,
		DefaultQualifiedResource: resource, SingularQualifiedResource: resource, TableConvertor: rest.NewDefaultTableConvertor(resource),
		CreateStrategy: namespaced{}, DeleteStrategy: namespaced{},
	}
	err = caller.CompleteWithOptions(&generic.StoreOptions{
		RESTOptions: generic.RESTOptions{StorageConfig: config.ForResource(resource), Decorator: decorator, ResourcePrefix: "/" + r.Name},
		AttrFunc:    r.attributes,
		TriggerFunc: storage.IndexerFuncs{r.Field: valueOf},
		Indexers:    &toolscache.Indexers{storage.FieldIndex(r.Field): func(obj any) ([]string, error) { return []string{valueOf(obj.(runtime.Object))}, nil }},
	})
	return caller.Storage.Storage, caller.DestroyFunc, err
}

// namespaced is as much of a strategy as a registry needs to make its storage.
type namespaced struct {
	rest.RESTCreateStrategy
}

func (namespaced) NamespaceScoped() bool { return true }

// Logbook returns the backend named "logbook": a DB on disk, with its defaults.
func Logbook(options ...apistorage.Option) Backend {
	return Backend{
		Name:       "logbook",
		Durability: "its journal is synced",
		Open: func(_ context.Context, dir string, r Resource) (storage.Interface, func() error, error) {
			db, err := store.Open(dir, store.WithRetention(r.History))
			if err != nil {
				return nil, nil, err
			}
			s, _, err := r.Decorate(apistorage.Decorator(db, options...))
			if err != nil {
				return nil, nil, errors.Join(err, db.Close())
			}
			return s, db.Close, nil
		},
	}
}
