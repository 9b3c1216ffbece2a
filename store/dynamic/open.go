package dynamic

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
)

// Open returns the collection of the resource that [Find] finds. It lasts as long
// as db: make it once and keep it.
//
// It writes JSON, with the [Resource.TTL] that the resource has now. It knows
// none of the rules, fields or indexes of the program that made the resource.
func Open(ctx context.Context, db *store.DB, name string) (*store.Collection[*unstructured.Unstructured], error) {
	d, err := ViewOf(db).inspect(ctx)
	if err != nil {
		return nil, err
	}
	r, err := d.find(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := r.checkPlain(); err != nil { // even if all is plain so far, as its apiserver encrypts what it writes
		return nil, err
	}
	if err := d.measure(ctx, &r); err != nil {
		return nil, err
	}
	if r.Version == "" {
		if r.Version, err = d.storedVersion(ctx, r); err != nil {
			return nil, err
		}
	}
	kind := r.groupKind().WithVersion(r.Version)
	return store.NewCollection(db, store.Resource[*unstructured.Unstructured]{
		APIVersion: kind.GroupVersion().String(), Name: r.Name, Kind: r.Kind, ClusterScoped: r.ClusterScoped,
		KeyPrefix: r.KeyPrefix, TTL: r.TTL, Codec: anyVersion{kind},
	})
}

// storedVersion returns the API version of the first object that can be read,
// or v1 if there is none.
func (d *database) storedVersion(ctx context.Context, r Resource) (string, error) {
	for stored, err := range d.scan(ctx, r) {
		if err != nil {
			return "", err
		}
		if obj, err := decode(stored.Value); err == nil {
			return cmp.Or(obj.GroupVersionKind().Version, "v1"), nil
		}
	}
	return "v1", nil
}

// anyVersion is the codec of a kind whose stored versions may be mixed.
type anyVersion struct {
	defaultKind schema.GroupVersionKind
}

func (anyVersion) Decode(data []byte) (*unstructured.Unstructured, error) {
	return decode(data)
}

func (c anyVersion) Encode(obj *unstructured.Unstructured) ([]byte, error) {
	obj = codec.WithOwnMeta(obj)
	obj.SetAPIVersion(cmp.Or(obj.GetAPIVersion(), c.defaultKind.GroupVersion().String()))
	obj.SetKind(cmp.Or(obj.GetKind(), c.defaultKind.Kind))
	kind := obj.GroupVersionKind()
	if kind.GroupKind() != c.defaultKind.GroupKind() {
		return nil, fmt.Errorf("the object is a %v, not a %v", kind.GroupKind(), c.defaultKind.GroupKind())
	}
	data, err := encode(obj)
	if err == nil {
		_, err = checkTypes(kind, data)
	}
	return data, err
}
