package server

import (
	"context"
	"path"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
	"github.com/logbook/logbook/store/fake/internal/kinds"
	"github.com/logbook/logbook/store/series"
)

// mount is a kind as one server serves it: its rules, and a registry on that server's store.
type mount struct {
	*kinds.Rules
	server *Server
	kind   *kinds.Kind
	// registry is nil for a kind that is not stored.
	registry *registry.Store
	// extraField reports whether a selector can name a field that the rules do not have. It may be nil.
	extraField func(string) bool
}

func (s *Server) mount(k *kinds.Kind) (*mount, error) {
	s.mu.RLock()
	m := s.mounts[k]
	s.mu.RUnlock()
	if m != nil {
		return m, nil
	}
	rules, err := k.Rules()
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mounts[k] == nil {
		m = &mount{Rules: rules, server: s, kind: k}
		if k.IsStored() {
			if err := m.openRegistry(); err != nil {
				return nil, err
			}
		}
		s.mounts[k] = m
	}
	return s.mounts[k], nil
}

func (s *Server) mountBuiltin(resource schema.GroupVersionResource) (*mount, error) {
	return s.mount(kinds.Builtin().ByResource[resource])
}

// storageResource is the resource that a kind's objects are stored under. All versions
// of a CRD share one. Those of a built-in kind do not, as we cannot convert between them.
func storageResource(k *kinds.Kind) schema.GroupVersionResource {
	resource := k.Resource()
	if k.Custom {
		resource.Version = ""
	}
	return resource
}

func (m *mount) openRegistry() error {
	resource, main := m.kind.Resource().GroupResource(), m.Endpoints[""]
	m.registry = &registry.Store{
		NewFunc:                   m.New,
		NewListFunc:               m.NewList,
		DefaultQualifiedResource:  resource,
		SingularQualifiedResource: schema.GroupResource{Group: resource.Group, Resource: m.kind.SingularName},
		CreateStrategy:            seededNames{main.Strategy, m.server.random},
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
	m.registry.Storage.Storage = observedStorage{m.registry.Storage.Storage, m}
	m.stampWrites()
	return nil
}

func (m *mount) connectStorage() error {
	at := storageResource(m.kind)
	stored := at.GroupResource()
	if !isEvents(m.kind) { // or the store would warn that the versions of a built-in kind have separate objects
		stored.Resource += at.Version
	}
	options := generic.RESTOptions{
		StorageConfig:           (&storagebackend.Config{Codec: m.Codec}).ForResource(stored),
		Decorator:               apistorage.Decorator(m.server.db, apistorage.WithSharedListItems()),
		ResourcePrefix:          path.Join("/objects", at.Resource+"."+at.Version+"."+at.Group),
		EnableGarbageCollection: true,
	}
	if !isEvents(m.kind) {
		return m.registry.CompleteWithOptions(&generic.StoreOptions{RESTOptions: options, AttrFunc: m.Attributes})
	}
	events, err := m.server.openEvents()
	switch {
	case err != nil:
		return err
	case at == kinds.CoreEvents:
		return serveCollection(m, options, events.Core())
	}
	return serveCollection(m, options, events.V1())
}

// openEvents is called with mu held.
func (s *Server) openEvents() (_ *series.Events, err error) {
	if s.events == nil {
		s.events, err = series.New(s.db, series.Config{Strict: true})
	}
	return s.events, err
}

func isEvents(k *kinds.Kind) bool {
	return k.Resource() == kinds.CoreEvents || k.Resource() == kinds.V1Events
}

func serveCollection[T codec.Object](m *mount, options generic.RESTOptions, collection *store.Collection[T]) error {
	fields := collection.Resource().Fields
	m.extraField = func(name string) bool { return fields[name] != nil }
	return apistorage.Complete(m.registry, options, collection)
}

// stampWrites sets UIDs and times from the server's seed and clock, before the registry's other hooks run.
func (m *mount) stampWrites() {
	s, beginCreate, beginUpdate := m.server, m.registry.BeginCreate, m.registry.BeginUpdate
	finish := func(context.Context, bool) {}
	m.registry.BeginCreate = func(ctx context.Context, obj runtime.Object, options *metav1.CreateOptions) (registry.FinishFunc, error) {
		now, err := s.now()
		if err != nil {
			return nil, err
		}
		s.stampCreation(obj.(metav1.Object), now)
		if beginCreate == nil {
			return finish, nil
		}
		return beginCreate(ctx, obj, options)
	}
	m.registry.BeginUpdate = func(ctx context.Context, obj, old runtime.Object, options *metav1.UpdateOptions) (registry.FinishFunc, error) {
		now, err := s.now()
		if err != nil {
			return nil, err
		}
		stampManagers(obj.(metav1.Object), old.(metav1.Object).GetManagedFields(), now)
		if beginUpdate == nil {
			return finish, nil
		}
		return beginUpdate(ctx, obj, old, options)
	}
}

type seededNames struct {
	kinds.Strategy
	random *random
}

func (s seededNames) GenerateName(base string) string {
	return s.random.name(base)
}
