//go:build !kube138

package decorator

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
)

// New returns the decorator that calls f.
func New(f Func) generic.StorageDecorator {
	return func( // if this does not compile, k8s.io/apiserver is v0.38: build with -tags kube138
		config *storagebackend.ConfigForResource, resourcePrefix string, keyOf func(runtime.Object) (string, error),
		newObject, newList func() runtime.Object, attributes storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		return f(Arguments{config, resourcePrefix, keyOf, nil, newObject, newList, attributes, triggers, indexers})
	}
}

// Call calls a decorator.
func Call(decorator generic.StorageDecorator, a Arguments) (storage.Interface, factory.DestroyFunc, error) {
	return decorator(a.Config, a.ResourcePrefix, a.KeyOf, a.NewObject, a.NewList, a.Attributes, a.Triggers, a.Indexers)
}
