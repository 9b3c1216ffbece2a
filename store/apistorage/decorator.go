package apistorage

import (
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
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/apiserver/pkg/util/feature"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/kube/decorator"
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
	return decorator.New(func(a decorator.Arguments) (storage.Interface, factory.DestroyFunc, error) {
		inside, err := access.Store(db)
		if err != nil || a.Config == nil || a.Config.Codec == nil || a.NewObject == nil {
			return nil, nil, errors.New("the storage of a resource needs a DB from Open or OpenMemory, a config with a codec, and a newFunc")
		}
		if !strings.HasPrefix(a.ResourcePrefix, "/") || a.ResourcePrefix == "/" {
			return nil, nil, fmt.Errorf(`the resource prefix is %q, and must be like "/pods"`, a.ResourcePrefix)
		}
		s := &resourceStorage{
			store:             inside,
			resource:          a.Config.GroupResource,
			codec:             a.Config.Codec,
			root:              strings.TrimSuffix(path.Join("/", a.Config.Prefix), "/"),
			resourcePrefix:    strings.TrimSuffix(a.ResourcePrefix, "/") + "/",
			parseKey:          a.ParseKey,
			attributes:        a.Attributes,
			shareListItems:    shareListItems,
			reportsCorruption: feature.DefaultFeatureGate.Enabled(features.AllowUnsafeMalformedObjectDeletion),
		}
		layout := objects.Layout{
			Prefix:        s.root + s.resourcePrefix,
			Description:   describe(s.resource, a.NewObject(), a.KeyOf),
			Authoritative: true, // overwrite the catalogue's entry: a CRD can be recreated with another kind
			Codec:         objectCodec{s.codec, a.NewObject},
		}
		if t := a.Config.Transformer; t != nil {
			layout.Transformer, layout.Description.Encrypted = transformer{t}, changesValues(t, layout.Prefix)
		}
		if served, ok := s.codec.(describer); ok {
			layout.Description, layout.Authoritative = served.description(), false
		}
		s.indexNames, layout.Indexes = indexesOf(a.Triggers, a.Indexers)

		s.handle, err = s.store.NewHandle(context.Background(), layout)
		if err != nil {
			return nil, nil, err
		}
		return s, s.handle.Close, nil
	})
}

// describer is the codec of a collection, which knows its resource better than a registry does.
type describer interface {
	description() catalogue.Description
}

// describe builds the catalogue's entry. A registry does not state its scope, so that is
// read from the key of a probe object.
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
