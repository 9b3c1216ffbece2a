package store

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
	"github.com/logbook/logbook/store/internal/objects/decodecache"
)

// Collection is the objects of one resource, as the Go type T.
//
// Methods that take a namespace want it empty for a cluster-scoped resource.
// For a namespaced one, an empty namespace in a list or a watch means all.
type Collection[T codec.Object] struct {
	store    *objects.Store
	handle   *objects.Handle
	resource Resource[T]
	group    string
	versions *versions[T] // nil if the codec is the user's own
}

// NewCollection opens a collection, which lasts as long as db: make it once and
// keep it. Collections of the same resource share their objects, even if one is
// typed and another unstructured, provided that each can read the other's format.
//
// It fails if objects are stored in another API version, for which there is none of the [Resource.Conversions].
func NewCollection[T codec.Object](db *DB, resource Resource[T]) (*Collection[T], error) {
	c, err := newCollection(db, resource)
	if err != nil {
		return nil, fmt.Errorf("collection %q: %w", resource.Name, err)
	}
	return c, nil
}

func newCollection[T codec.Object](db *DB, resource Resource[T]) (*Collection[T], error) {
	s, err := objects.Unbox(db)
	if err != nil {
		return nil, err
	}
	version, err := resource.complete()
	if err != nil {
		return nil, err
	}
	typed, err := codec.New[T](version.WithKind(resource.Kind), resource.Format)
	if err != nil {
		return nil, err
	}
	empty := typed.Empty()
	if _, own := empty.DeepCopyObject().(T); !own {
		return nil, fmt.Errorf("DeepCopyObject of %T returns a %T: the type needs one of its own", empty, empty.DeepCopyObject())
	}

	c := &Collection[T]{store: s, group: version.Group}
	if resource.Codec == nil {
		c.versions, err = newVersions(typed, resource.Conversions)
		if err != nil {
			return nil, err
		}
		resource.Codec = c.versions.simplest()
	}
	description := catalogue.Description{
		Group: version.Group, Version: version.Version, Resource: resource.Name, Kind: resource.Kind, Namespaced: !resource.ClusterScoped,
	}
	if resource.KeyPrefix == "" {
		resource.KeyPrefix, err = s.Locate(context.Background(), description)
		if err != nil {
			return nil, err
		}
	}
	decoding := decodingOf(resource.Codec)
	isUsersCodec := decoding == decodecache.Decoding{}
	c.resource = resource
	c.handle, err = s.NewHandle(context.Background(), objects.Layout{
		Prefix:       resource.KeyPrefix,
		Description:  description,
		Codec:        untypedCodec[T]{typed: resource.Codec, empty: typed.Empty, copyInput: isUsersCodec},
		SerialDecode: isUsersCodec,
		Decoding:     decoding,
		Indexes:      resource.indexes(),

		PermanentIndexes: len(resource.UniqueFields) > 0,
	})
	if err != nil || c.versions == nil {
		return c, err
	}
	if err := c.checkStoredVersions(context.Background()); err != nil {
		c.handle.Close()
		return nil, err
	}
	return c, nil
}

// decodingOf lets the collections of one type and kind share their decoded objects,
// unless the codec is the user's own. The format does not matter, as a codec reads them all.
func decodingOf[T codec.Object](c Codec[T]) decodecache.Decoding {
	if standard, ok := c.(*codec.Codec[T]); ok && standard != nil {
		return decodecache.Decoding{GoType: reflect.TypeFor[T](), Kind: standard.Empty().GetObjectKind().GroupVersionKind()}
	}
	return decodecache.Decoding{}
}

// untypedCodec is a codec as the object layer takes it.
type untypedCodec[T codec.Object] struct {
	typed Codec[T]
	empty func() T
	// copyInput is for a codec whose objects may point into the stored bytes, which a caller could then alter.
	copyInput bool
}

func (c untypedCodec[T]) Encode(obj runtime.Object) ([]byte, error) { return c.typed.Encode(obj.(T)) }
func (c untypedCodec[T]) Empty() runtime.Object                     { return c.empty() }

func (c untypedCodec[T]) Decode(data []byte) (runtime.Object, error) {
	if c.copyInput {
		data = slices.Clone(data)
	}
	return c.typed.Decode(data)
}

// Resource returns the collection's description, with its defaults filled in.
func (c *Collection[T]) Resource() Resource[T] {
	r := c.resource.clone()
	delete(r.Fields, nameField)
	delete(r.Fields, namespaceField)
	return r
}

// Get returns the object as it is now.
func (c *Collection[T]) Get(ctx context.Context, namespace, name string) (T, error) {
	return c.GetNotOlderThan(ctx, namespace, name, "")
}

// GetNotOlderThan is Get for a caller who has seen resourceVersion. It fails
// with a 504 if the DB has not reached that version.
func (c *Collection[T]) GetNotOlderThan(ctx context.Context, namespace, name, resourceVersion string) (T, error) {
	defer c.store.TimeGet().Stop()
	var none T
	oldest, err := rv.Parse(resourceVersion)
	if err != nil {
		return none, err
	}
	key, err := c.key(namespace, name)
	if err != nil {
		return none, err
	}
	r, _, err := c.store.Records().Get(ctx, key, oldest.Revision())
	if err != nil {
		return none, err
	}
	if r == nil {
		return none, c.notFound(name)
	}
	item, err := c.handle.Read(ctx, r)
	if err != nil {
		return none, err
	}
	return item.Own().(T), nil
}

func (c *Collection[T]) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: c.group, Resource: c.resource.Name}
}

func (c *Collection[T]) notFound(name string) error {
	return apierrors.NewNotFound(c.groupResource(), name)
}
