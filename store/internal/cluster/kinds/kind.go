// Package kinds knows what a cluster can serve: the built-in kinds, and those of
// a CRD. What it returns never changes, so all the clusters of a process share it.
package kinds

import (
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
)

// Kind is one version of a resource.
type Kind struct {
	// APIResource is as discovery lists it, but has its group and version set.
	metav1.APIResource
	// Subresources have their bare names, such as "status".
	Subresources []metav1.APIResource
	// StoredAs is the same for the kinds that have the same objects. That of a CRD's has no version.
	StoredAs schema.GroupVersionResource
	// Custom says that it comes from a CRD.
	Custom bool
	// Upstream says that kube-apiserver's own registry stores it. Its rules then have only scopes and patch types.
	Upstream bool
	// Warning, if any, goes with each answer.
	Warning string
	// Unserved is for a CRD's version that is only stored.
	Unserved bool
	// Rules are worked out on the first call.
	Rules func() (*Rules, error)
}

// Resource returns the kind's name in URL paths.
func (k *Kind) Resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Version, Resource: k.Name}
}

// GroupVersionKind returns the kind's name in objects.
func (k *Kind) GroupVersionKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: k.Group, Version: k.Version, Kind: k.Kind}
}

// Endpoint describes a subresource, or for "" the resource.
func (k *Kind) Endpoint(subresource string) (_ metav1.APIResource, found bool) {
	for _, sub := range k.Subresources {
		if sub.Name == subresource {
			return sub, true
		}
	}
	return k.APIResource, subresource == ""
}

// Path returns the URL path of the objects in a namespace.
func (k *Kind) Path(namespace string) string {
	if !k.Namespaced || namespace == "" {
		return Root(k.Resource().GroupVersion()) + "/" + k.Name
	}
	return Root(k.Resource().GroupVersion()) + "/namespaces/" + namespace + "/" + k.Name
}

// Root returns the URL path of an API version.
func Root(version schema.GroupVersion) string {
	if version.Group == "" {
		return path.Join("/api", version.Version)
	}
	return path.Join("/apis", version.Group, version.Version)
}

// IsStored is false for a kind that is only ever posted and answered, such as a TokenReview.
func (k *Kind) IsStored() bool {
	return slices.Contains(k.Verbs, "get")
}

// Verbs of the usual kinds of endpoint.
var (
	allVerbs    = metav1.Verbs{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}
	updateVerbs = metav1.Verbs{"get", "patch", "update"}
	createVerbs = metav1.Verbs{"create"}
)

// Rules is what upstream's registry and handlers need to serve a kind.
type Rules struct {
	New, NewList func() runtime.Object
	// Codec is how objects are stored.
	Codec      runtime.Codec
	Attributes storage.AttrFunc
	// Endpoints are by subresource. That of the resource itself is at "".
	Endpoints  map[string]Endpoint
	PatchTypes []string
	// Scale is nil if there is no such subresource.
	Scale *Scale
	// ReturnsDeleted says that a deletion answers with the object, not a Status.
	ReturnsDeleted bool
}

// Endpoint is a resource or a subresource.
type Endpoint struct {
	Scope *handlers.RequestScope
	// Strategy is nil for the scale of a custom resource, which is written as a whole.
	Strategy Strategy
}

// Strategy is what a write may change, and how it is checked.
type Strategy interface {
	rest.RESTCreateStrategy
	rest.RESTUpdateStrategy
}

// MaxBodyBytes is kube-apiserver's limit on the body of a request.
const MaxBodyBytes = 3 << 20

// NewScope returns the part of a scope that does not depend on Go types.
func (k *Kind) NewScope(subresource string, bodyKind schema.GroupVersionKind) *handlers.RequestScope {
	return &handlers.RequestScope{
		Namer:               handlers.ContextBasedNaming{Namer: meta.NewAccessor(), ClusterScoped: !k.Namespaced},
		Authorizer:          authorizerfactory.NewAlwaysAllowAuthorizer(),
		TableConvertor:      rest.NewDefaultTableConvertor(k.Resource().GroupResource()),
		Resource:            k.Resource(),
		Subresource:         subresource,
		Kind:                bodyKind,
		HubGroupVersion:     bodyKind.GroupVersion(), // there are no internal types
		MetaGroupVersion:    metav1.SchemeGroupVersion,
		MaxRequestBodyBytes: MaxBodyBytes,
	}
}
