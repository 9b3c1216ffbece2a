package dynamic

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// Resource is what a database knows of one of its resources.
type Resource struct {
	// Group is empty for the core API.
	Group string `json:"group"`
	// Version is the API version that a collection last opened the resource as. It is
	// empty if that is not known, as with an apiserver's own types.
	Version string `json:"version"`
	// Name is the lower-case plural.
	Name string `json:"name"`
	Kind string `json:"kind"`
	// ClusterScoped says that the objects have no namespace.
	ClusterScoped bool `json:"clusterScoped"`
	// Encrypted says that only the apiserver that wrote the objects can read some of
	// them. If there are none, it says that the apiserver would encrypt them.
	Encrypted bool `json:"encrypted"`
	// KeyPrefix is where the objects are kept. No two resources have the same.
	KeyPrefix string `json:"keyPrefix"`

	// Objects is the number of live objects, and Bytes their encoded size.
	Objects int64 `json:"objects"`
	Bytes   int64 `json:"bytes"`
	// Overdue is how many of them are past their TTL. A read-only DB keeps those,
	// and any other deletes them as it opens.
	Overdue int64 `json:"overdue"`
	// TTL is the longest that one of them was written with, rounded up to a
	// second. It is 0 if one has none.
	TTL time.Duration `json:"-"`
}

// String returns the name with its group, such as "deployments.apps".
func (r Resource) String() string {
	return r.groupResource().String()
}

// Resources returns the resources of db: CustomResourceDefinitions, then
// Namespaces, then the rest by name. Objects can be created in that order.
func Resources(ctx context.Context, db *store.DB) ([]Resource, error) {
	inventory, err := ViewOf(db).Inventory(ctx)
	return inventory.Resources, err
}

func (r Resource) precedence() int {
	return slices.Index([]schema.GroupKind{{Kind: "Namespace"}, definitionKind}, r.groupKind())
}

func (r Resource) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.Group, Resource: r.Name}
}

func (r Resource) groupKind() schema.GroupKind {
	return schema.GroupKind{Group: r.Group, Kind: r.Kind}
}

func (r Resource) description() catalogue.Description {
	return catalogue.Description{Group: r.Group, Version: r.Version, Resource: r.Name, Kind: r.Kind, Namespaced: !r.ClusterScoped}
}

// defaultPrefix is where a collection and an apiserver keep r unless told otherwise.
func (r Resource) defaultPrefix() string {
	return r.prefixUnder("/registry")
}

// prefixUnder is where an apiserver with the given prefix keeps r.
func (r Resource) prefixUnder(root string) string {
	return path.Join("/", root, r.Group, r.Name) + "/"
}

func (r Resource) isAtDefault() bool {
	return r.KeyPrefix == r.defaultPrefix()
}

func (r Resource) key(namespace, name string) string {
	if namespace == "" {
		return r.KeyPrefix + name
	}
	return r.KeyPrefix + namespace + "/" + name
}

func (r Resource) checkPlain() error {
	if r.Encrypted {
		return fmt.Errorf("%v are encrypted, so only the apiserver that has their keys can read or write them", r)
	}
	return nil
}
