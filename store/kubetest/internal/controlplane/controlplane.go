// Package controlplane puts kube-apiserver's own code behind the fake's server: its registries, admission
// plugins, authorizer and OpenAPI. It has no rule of its own about any kind.
//
// A cluster starts with none of it made. catalog.go finds out once for the process which kinds
// there are, and a cluster opens the storages of each part of the API when that is first used.
package controlplane

import (
	"net/http"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/kubernetes"

	"github.com/logbook/logbook/store/internal/cluster/kinds"
	"github.com/logbook/logbook/store/internal/cluster/server"
)

type controlPlane struct {
	*access
	*plugins
	server     *server.Server
	catalog    *catalog
	registries registries
	openAPI    *openAPI

	mu     sync.Mutex
	opened map[*part]func() (genericapiserver.APIGroupInfo, error)
}

// New returns the control plane of a server. [Kinds] must have succeeded.
func New(s *server.Server) server.ControlPlane {
	known, _ := loadCatalog()
	c := &controlPlane{server: s, catalog: known, opened: map[*part]func() (genericapiserver.APIGroupInfo, error){}}
	client := sync.OnceValue(func() kubernetes.Interface { return kubernetes.NewForConfigOrDie(s.Loopback()) })
	listers := newLiveInformers(s, known)
	c.access = newAccess(client, listers)
	c.plugins = &plugins{server: s, client: client, informers: listers, authorizer: c.access.authorizer}
	c.registries = registries{options: c, client: client, access: c.access, getter: c.getterOf}
	c.openAPI = &openAPI{server: s, catalog: known}
	return c
}

func (c *controlPlane) OpenAPI() http.Handler {
	return c.openAPI
}

func (c *controlPlane) Storages(k *kinds.Kind) (map[string]rest.Storage, error) {
	p := c.catalog.partOf[k]
	c.mu.Lock()
	if c.opened[p] == nil {
		c.opened[p] = sync.OnceValues(func() (genericapiserver.APIGroupInfo, error) { return c.open(p) })
	}
	open := c.opened[p]
	c.mu.Unlock()

	group, err := open()
	storages := map[string]rest.Storage{}
	for path, storage := range group.VersionedResourcesStorageMap[k.Version] {
		if resource, subresource, _ := strings.Cut(path, "/"); resource == k.Name {
			storages[subresource] = storage
		}
	}
	return storages, err
}

func (c *controlPlane) open(p *part) (genericapiserver.APIGroupInfo, error) {
	group, err := p.open(c.registries)
	if err != nil {
		return group, err
	}
	for k, storage := range c.catalog.storedKindsIn(p, group) {
		if r := registryOf(storage); r != nil {
			c.server.StampWrites(r)
		}
		if err := bootstrap(k, storage); err != nil {
			return group, err
		}
	}
	return group, nil
}

// GetRESTOptions gives each registry its storage.
func (c *controlPlane) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	stored, isServed := c.catalog.stored[resource]
	if !isServed {
		return noStorage{}.GetRESTOptions(resource, example)
	}
	return c.server.StorageOptions(stored.kind, stored.codec), nil
}

func (c *controlPlane) getterOf(coreResource string) (rest.Getter, error) {
	storages, err := c.Storages(c.catalog.stored[schema.GroupResource{Resource: coreResource}].kind)
	getter, _ := storages[""].(rest.Getter)
	return getter, err
}
