package apistorage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// Decorator returns what makes the storage of each resource, for the Decorator
// field of generic.RESTOptions. Of the storage config it reads the prefix, codec
// and transformer.
//
// Any number of storages can share a prefix, each with its own codec. Destroying
// one ends its watches, and neither closes db nor deletes anything.
func Decorator(db *store.DB, options ...Option) generic.StorageDecorator {
	shareListItems := settingsOf(options).shareListItems
	return func(
		config *storagebackend.ConfigForResource, resourcePrefix string, keyOf func(runtime.Object) (string, error),
		newObject, _ func() runtime.Object, attributes storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		inside, err := access.Store(db)
		if err != nil || config == nil || config.Codec == nil || newObject == nil {
			return nil, nil, errors.New("the storage of a resource needs a DB from Open or OpenMemory, a config with a codec, and a newFunc")
		}
		if !strings.HasPrefix(resourcePrefix, "/") || resourcePrefix == "/" {
			return nil, nil, fmt.Errorf(`the resource prefix is %q, and must be like "/pods"`, resourcePrefix)
		}
		s := &resourceStorage{
			store:          inside,
			resource:       config.GroupResource,
			codec:          config.Codec,
			root:           strings.TrimSuffix(path.Join("/", config.Prefix), "/"),
			resourcePrefix: strings.TrimSuffix(resourcePrefix, "/") + "/",
			attributes:     attributes,
			shareListItems: shareListItems,
			namesCorrupt:   feature.DefaultFeatureGate.Enabled(features.AllowUnsafeMalformedObjectDeletion),
		}
		layout := objects.Layout{
			Prefix:        s.root + s.resourcePrefix,
			Description:   describe(config.GroupResource, newObject(), keyOf),
			Authoritative: true, // etcd refuses no layout, and a CRD can come back as another kind
			Codec:         objectCodec{config.Codec, newObject},
		}
		if config.Transformer != nil {
			layout.Transformer, layout.Description.Encrypted = transformer{config.Transformer}, isTransformed(config.Transformer, layout.Prefix)
		}
		if served, ok := config.Codec.(describer); ok {
			layout.Description, layout.Authoritative = served.description(), false
		}
		s.indexNames, layout.Indexes = indexesOf(triggers, indexers)

		if s.handle, err = s.store.NewHandle(context.Background(), layout); err != nil {
			return nil, nil, err
		}
		return s, s.handle.Close, nil
	}
}

// describer is the codec of a collection, which knows its resource better than a registry does.
type describer interface {
	description() catalogue.Description
}

// describe finds out what it can for the catalogue. Only the key of an object tells the scope.
func describe(resource schema.GroupResource, probe runtime.Object, keyOf func(runtime.Object) (string, error)) catalogue.Description {
	kind := probe.GetObjectKind().GroupVersionKind()
	d := catalogue.Description{Group: resource.Group, Version: kind.Version, Resource: resource.Resource, Kind: kind.Kind, Namespaced: true}
	if d.Kind == "" {
		d.Kind = reflect.Indirect(reflect.ValueOf(probe)).Type().Name()
	}
	if accessor, err := meta.Accessor(probe); err == nil && keyOf != nil {
		accessor.SetNamespace("some-namespace")
		accessor.SetName("some-name")
		key, err := keyOf(probe)
		d.Namespaced = err != nil || strings.Contains(key, "/some-namespace/")
	}
	return d
}

// objectCodec is a server's codec as the object layer takes it.
type objectCodec struct {
	codec     runtime.Codec
	newObject func() runtime.Object
}

func (c objectCodec) Empty() runtime.Object {
	return c.newObject()
}

func (c objectCodec) Encode(obj runtime.Object) ([]byte, error) {
	return runtime.Encode(c.codec, obj)
}

func (c objectCodec) Decode(data []byte) (runtime.Object, error) {
	obj, _, err := c.codec.Decode(data, nil, c.newObject())
	return obj, err
}

// transformer authenticates a value by its whole key, as the storage on etcd does.
type transformer struct {
	value.Transformer
}

func (t transformer) ToStorage(ctx context.Context, key string, plain []byte) ([]byte, error) {
	stored, err := t.TransformToStorage(ctx, plain, value.DefaultContext(key))
	if err != nil {
		return nil, storage.NewInternalError(err)
	}
	return stored, nil
}

// FromStorage passes a copy, as some transformers decrypt in place.
func (t transformer) FromStorage(ctx context.Context, key string, stored []byte) ([]byte, bool, error) {
	return t.TransformFromStorage(ctx, bytes.Clone(stored), value.DefaultContext(key))
}

// isTransformed has to try, as a resource with no encryption is given a transformer too.
func isTransformed(t value.Transformer, key string) bool {
	if t == nil {
		return false
	}
	const probe = "{}"
	stored, err := t.TransformToStorage(context.Background(), []byte(probe), value.DefaultContext(key))
	return err != nil || string(stored) != probe
}
