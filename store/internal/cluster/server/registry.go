package server

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
	"github.com/logbook/logbook/store/internal/cluster/kinds"
)

// This file makes the storages of the kinds that go by the rules of package kinds: custom
// resources, and the built-in kinds of a server that has no control plane.

func (m *mount) openOwnStorages() error {
	if !m.kind.IsStored() {
		m.storages = map[string]rest.Storage{"": review{}}
		return nil
	}
	if err := m.openRegistry(); err != nil {
		return err
	}
	m.storages = map[string]rest.Storage{}
	for subresource, e := range m.Endpoints {
		partial := *m.registry
		partial.UpdateStrategy = e.Strategy
		switch subresource {
		case "":
			m.storages[""] = resourceStorage{m.registry, m}
		case "scale":
			m.storages[subresource] = scaleStorage{m.registry, m.Scale}
		case "binding", "eviction":
			m.storages[subresource] = podAction{partStorage{&partial}, m, subresource}
		default:
			m.storages[subresource] = partStorage{&partial}
		}
	}
	return nil
}

func (m *mount) openRegistry() error {
	resource, main := m.kind.Resource().GroupResource(), m.Endpoints[""]
	m.registry = &registry.Store{
		NewFunc:                   m.New,
		NewListFunc:               m.NewList,
		DefaultQualifiedResource:  resource,
		SingularQualifiedResource: schema.GroupResource{Group: resource.Group, Resource: m.kind.SingularName},
		CreateStrategy:            main.Strategy,
		UpdateStrategy:            main.Strategy,
		DeleteStrategy:            main.Strategy,
		ReturnDeletedObject:       m.ReturnsDeleted,
		TableConvertor:            main.Scope.TableConvertor,
		ShouldDeleteDuringUpdate: func(_ context.Context, _ string, obj, _ runtime.Object) bool {
			namespace, isNamespace := obj.(*corev1.Namespace)
			return !isNamespace || len(namespace.Spec.Finalizers) == 0
		},
	}
	if err := m.connectStorage(); err != nil {
		return err
	}
	m.server.StampWrites(m.registry)
	return nil
}

func (m *mount) connectStorage() error {
	options := m.server.StorageOptions(m.kind, m.Codec)
	switch m.kind.Resource() {
	case kinds.CoreEvents:
		return serveCollection(m, options, m.server.events.Core())
	case kinds.V1Events:
		return serveCollection(m, options, m.server.events.V1())
	}
	return m.registry.CompleteWithOptions(&generic.StoreOptions{RESTOptions: options, AttrFunc: m.Attributes})
}

func isEvents(k *kinds.Kind) bool {
	return k.Resource() == kinds.CoreEvents || k.Resource() == kinds.V1Events
}

func serveCollection[T codec.Object](m *mount, options generic.RESTOptions, collection *store.Collection[T]) error {
	fields := collection.Resource().Fields
	m.extraField = func(name string) bool { return fields[name] != nil }
	return apistorage.Complete(m.registry, options, collection)
}

// review is the storage of a kind that is posted and answered. Defaulting and admission have filled in its status.
type review struct {
	rest.Storage // of which no method is called
}

func (review) Create(ctx context.Context, obj runtime.Object, validate rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	return obj, validate(ctx, obj)
}

// resourceStorage is a registry with the extra steps of delete.go.
type resourceStorage struct {
	*registry.Store
	mount *mount
}

func (s resourceStorage) Delete(ctx context.Context, name string, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions) (runtime.Object, bool, error) {
	return s.mount.delete(ctx, name, validate, options)
}

func (s resourceStorage) DeleteCollection(
	ctx context.Context, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions, selection *internalversion.ListOptions,
) (runtime.Object, error) {
	if s.mount.kind.Resource() == definitionsResource {
		return s.mount.deleteEach(ctx, validate, options, selection)
	}
	return s.Store.DeleteCollection(ctx, validate, options, selection)
}

// partStorage is a subresource that writes a part of its parent, and never creates it.
type partStorage struct {
	*registry.Store
}

func (s partStorage) Update(
	ctx context.Context, name string, update rest.UpdatedObjectInfo,
	validateCreate rest.ValidateObjectFunc, validateUpdate rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	return s.Store.Update(ctx, name, update, validateCreate, validateUpdate, false, options)
}

type scaleStorage struct {
	*registry.Store
	scale *kinds.Scale
}

func (s scaleStorage) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	parent, err := s.Store.Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	return s.scale.Read(parent)
}

func (s scaleStorage) Update(
	ctx context.Context, name string, update rest.UpdatedObjectInfo,
	_ rest.ValidateObjectFunc, validate rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	validateAsScales := func(ctx context.Context, parent, oldParent runtime.Object) error {
		scale, err := s.scale.Of(parent)
		if err != nil {
			return err
		}
		old, err := s.scale.Of(oldParent)
		if err != nil {
			return err
		}
		return validate(ctx, scale, old)
	}
	obj, _, err := s.Store.Update(ctx, name, scaleUpdate{update, s.scale}, nil, validateAsScales, false, options)
	if err == nil {
		obj, err = s.scale.Of(obj)
	}
	return obj, false, err
}

// scaleUpdate turns an update of a Scale into an update of its parent.
type scaleUpdate struct {
	rest.UpdatedObjectInfo
	scale *kinds.Scale
}

func (r scaleUpdate) UpdatedObject(ctx context.Context, parent runtime.Object) (runtime.Object, error) {
	return r.scale.Change(parent, func(scale runtime.Object) (runtime.Object, error) {
		return r.UpdatedObjectInfo.UpdatedObject(ctx, scale)
	})
}
