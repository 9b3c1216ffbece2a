// Package decorator makes and calls a generic.StorageDecorator, whose parameters
// differ between k8s.io/apiserver v0.37 and v0.38. The build tag kube138 chooses the latter.
package decorator

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
)

// Arguments are what a registry passes to a decorator.
type Arguments struct {
	Config         *storagebackend.ConfigForResource
	ResourcePrefix string
	KeyOf          func(runtime.Object) (string, error)
	// ParseKey is the reverse of KeyOf. v0.37 has none.
	ParseKey           func(key string) (name, namespace string, err error)
	NewObject, NewList func() runtime.Object
	Attributes         storage.AttrFunc
	Triggers           storage.IndexerFuncs
	Indexers           *cache.Indexers
}

// Func makes the storage of a resource.
type Func func(Arguments) (storage.Interface, factory.DestroyFunc, error)
