package options

import (
	"maps"
	"path"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"

	"github.com/logbook/logbook/store/internal/kube/decorator"
)

// servedResources is a RESTOptionsGetter that notes which resources the server reads through
// a transformer. Only those may be encrypted: a collection could not read its objects again.
type servedResources struct {
	generic.RESTOptionsGetter

	mu       sync.Mutex
	byPrefix map[string]schema.GroupResource
}

func (s *servedResources) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	options, err := s.RESTOptionsGetter.GetRESTOptions(resource, example)
	decorate := options.Decorator
	options.Decorator = decorator.New(func(a decorator.Arguments) (storage.Interface, factory.DestroyFunc, error) {
		made, destroy, err := decorator.Call(decorate, a)
		if err == nil && a.Config.Transformer != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.byPrefix[path.Join("/", a.Config.Prefix, a.ResourcePrefix)+"/"] = resource
		}
		return made, destroy, err
	})
	return options, err
}

// all returns the resources by key prefix.
func (s *servedResources) all() map[string]schema.GroupResource {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.byPrefix)
}
