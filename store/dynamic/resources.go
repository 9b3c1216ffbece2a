package dynamic

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/kube/etcdkeys"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// Resource is what a database knows of one of its resources.
type Resource struct {
	// Group is empty for the core API.
	Group string `json:"group"`
	// Version is the API version that the resource was first opened as. It is
	// empty if that is not known, as with an apiserver's own types.
	Version string `json:"version"`
	// Name is the lower-case plural.
	Name string `json:"name"`
	Kind string `json:"kind"`
	// ClusterScoped says that the objects have no namespace.
	ClusterScoped bool `json:"clusterScoped"`
	// Encrypted says that only the apiserver that wrote the objects can read them.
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
	d, err := inspect(ctx, db)
	if err != nil {
		return nil, err
	}
	for i := range d.resources {
		if err := d.measure(ctx, &d.resources[i]); err != nil {
			return nil, err
		}
	}
	return d.resources, nil
}

// database is a DB with its catalogue.
type database struct {
	store     *objects.Store
	tasks     objects.Tasks
	records   objects.Records
	resources []Resource // without the counts and TTL, which measure adds
	crds      crdsByKind // nil until storedCRDs has read them
}

func inspect(ctx context.Context, db *store.DB) (*database, error) {
	s, err := access.Store(db)
	if err != nil {
		return nil, err
	}
	if err := s.Records().CatchUp(ctx); err != nil {
		return nil, err
	}
	described, err := s.Catalogue()
	if err != nil {
		return nil, err
	}
	d := &database{store: s, tasks: s.Tasks(), records: s.Records()}
	for prefix, entry := range described {
		if entry.Version == "" { // an earlier import from etcd named each resource after its keys
			entry.Resource = etcdkeys.Plural(entry.Resource, entry.Kind)
		}
		d.resources = append(d.resources, Resource{
			Group: entry.Group, Version: entry.Version, Name: entry.Resource, Kind: entry.Kind,
			ClusterScoped: !entry.Namespaced, Encrypted: entry.Encrypted, KeyPrefix: prefix,
		})
	}
	slices.SortFunc(d.resources, func(a, b Resource) int {
		return cmp.Or(cmp.Compare(b.precedence(), a.precedence()), cmp.Compare(a.String(), b.String()), cmp.Compare(a.KeyPrefix, b.KeyPrefix))
	})
	return d, nil
}

func (d *database) measure(ctx context.Context, r *Resource) error {
	now, anyWithoutTTL := d.tasks.Now().UnixMicro(), false
	for stored, err := range d.records.Scan(ctx, mvcc.Scope{Key: r.KeyPrefix}, "", d.records.State().Head, 0) {
		if err != nil {
			return err
		}
		r.Objects++
		r.Bytes += int64(len(stored.Value))
		if stored.Expiry == 0 {
			anyWithoutTTL = true
			continue
		}
		if stored.Expiry <= now {
			r.Overdue++
		}
		// The expiry is computed just before the commit, hence the rounding.
		lifetime := time.UnixMicro(stored.Expiry).Sub(time.UnixMicro(stored.Time))
		r.TTL = max(r.TTL, (lifetime + time.Second - 1).Truncate(time.Second), time.Second)
	}
	if anyWithoutTTL {
		r.TTL = 0
	}
	return nil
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
	return path.Join("/registry", r.Group, r.Name) + "/"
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
