package server

import (
	"context"
	"net/http"
	"path"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	clientrest "k8s.io/client-go/rest"

	"github.com/logbook/logbook/store/apistorage"
	"github.com/logbook/logbook/store/internal/cluster/inprocess"
	"github.com/logbook/logbook/store/internal/cluster/kinds"
	"github.com/logbook/logbook/store/internal/kube/decorator"
)

// This file is what the server and package kubetest have of each other.

// ControlPlane is kube-apiserver's own code, in place of the server's rules for built-in kinds.
type ControlPlane interface {
	// Storages returns those of a built-in kind, by subresource. That of the resource itself is at "".
	Storages(*kinds.Kind) (map[string]rest.Storage, error)
	// Guard authenticates and authorizes each request, and passes it on to next.
	Guard(next http.Handler) http.Handler
	// OpenAPI serves the paths under /openapi/.
	OpenAPI() http.Handler
	Authorizer() authorizer.UnconditionalAuthorizer
	admission.MutationInterface
	admission.ValidationInterface
	Close()
}

// StorageOptions returns the options for the registry of a stored kind.
func (s *Server) StorageOptions(k *kinds.Kind, codec runtime.Codec) generic.RESTOptions {
	at, decorate := k.StoredAs, apistorage.Decorator(s.db, apistorage.WithSharedListItems())
	stored := at.GroupResource()
	if !isEvents(k) { // or the store would warn that the versions of a built-in kind have separate objects
		stored.Resource += at.Version
	}
	return generic.RESTOptions{
		StorageConfig:           (&storagebackend.Config{Codec: codec}).ForResource(stored),
		ResourcePrefix:          path.Join("/objects", at.Resource+"."+at.Version+"."+at.Group),
		EnableGarbageCollection: true,
		Decorator: decorator.New(func(a decorator.Arguments) (storage.Interface, factory.DestroyFunc, error) {
			made, destroy, err := decorator.Call(decorate, a)
			return &observedStorage{Interface: made, server: s, kind: k}, destroy, err
		}),
	}
}

type bootstrapKey struct{}

// BootstrapContext is for creating what a new cluster has, while its storage is being opened. A seed may replace such an object.
func BootstrapContext(k *kinds.Kind, namespace string) context.Context {
	return context.WithValue(internalContext(k, "", namespace), bootstrapKey{}, true)
}

// Writes counts those of a stored resource, but for the bootstrap's.
func (s *Server) Writes(resource schema.GroupResource) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.writes[resource]
}

// Definitions returns those of the custom resources that are served. They are not to be altered.
func (s *Server) Definitions() []*kinds.Definition {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.definitions
}

// Webhooks returns how the server reaches them.
func (s *Server) Webhooks() *inprocess.Webhooks {
	return s.config.Conversion.Webhooks
}

// Loopback returns a config for the server's own clients, whose requests are an administrator's and meet no fault.
func (s *Server) Loopback() *clientrest.Config {
	return &clientrest.Config{Host: "http://cluster.invalid", Transport: loopback{s}, QPS: -1, WarningHandler: clientrest.NoWarnings{}}
}

type loopback struct {
	*Server
}

func (l loopback) RoundTrip(req *http.Request) (*http.Response, error) {
	received := req.WithContext(context.Background()) // the client's may have the values of the request that it serves
	if received.Body == nil {
		received.Body = http.NoBody
	}
	info, err := Parse(received)
	if err != nil {
		return nil, err
	}
	if info.Verb != "watch" {
		return inprocess.Call(l.Handler(info), received), nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	context.AfterFunc(req.Context(), cancel)
	return inprocess.Stream(l.Handler(info), received.WithContext(ctx), func(serve func()) { go serve() }), nil
}

// equivalents tells admission which resources are versions of each other.
type equivalents struct {
	*Server
}

func (e equivalents) EquivalentResourcesFor(resource schema.GroupVersionResource, subresource string) (all []schema.GroupVersionResource) {
	asked := e.KindAt(resource)
	for _, k := range e.served(func(k *kinds.Kind) bool { return asked != nil && k.StoredAs == asked.StoredAs }) {
		if !e.KindFor(k.Resource(), subresource).Empty() {
			all = append(all, k.Resource())
		}
	}
	return all
}

func (e equivalents) KindFor(resource schema.GroupVersionResource, subresource string) schema.GroupVersionKind {
	if k := e.KindAt(resource); k != nil {
		if r, found := k.Endpoint(subresource); found {
			return schema.GroupVersionKind{Group: r.Group, Version: r.Version, Kind: r.Kind}
		}
	}
	return schema.GroupVersionKind{}
}
