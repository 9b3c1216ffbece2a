package server

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/store/internal/cluster/kinds"
)

// observedStorage sees each write that reaches the store. Dry runs and refused writes do not.
type observedStorage struct {
	storage.Interface
	server *Server
	kind   *kinds.Kind
	// registryStamps says that its registry has been given to [Server.StampWrites]. Upstream keeps some out of reach.
	registryStamps bool
}

// GetList and Watch use no index, as that would start a goroutine which outlasts the request.
func (s *observedStorage) GetList(ctx context.Context, key string, opts storage.ListOptions, list runtime.Object) error {
	opts.Predicate.IndexFields, opts.Predicate.IndexLabels = nil, nil
	return s.Interface.GetList(ctx, key, opts, list)
}

func (s *observedStorage) Watch(ctx context.Context, key string, opts storage.ListOptions) (watch.Interface, error) {
	opts.Predicate.IndexFields, opts.Predicate.IndexLabels = nil, nil
	return s.Interface.Watch(ctx, key, opts)
}

func (s *observedStorage) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	if err := s.prepareNew(ctx, obj); err != nil {
		return err
	}
	if seed := seedOf(ctx); seed != nil {
		seeded, err := s.server.applySeed(ctx, obj, seed)
		if err != nil {
			return err
		}
		obj = seeded
		if s.server.isImplicit(refTo(s.kind, seed)) {
			replace := storage.SimpleUpdate(func(runtime.Object) (runtime.Object, error) { return obj, nil })
			return s.afterWrite(ctx, out, s.Interface.GuaranteedUpdate(ctx, key, out, true, nil, replace, nil))
		}
	}
	return s.afterWrite(ctx, out, s.Interface.Create(ctx, key, obj, out, ttl))
}

func (s *observedStorage) prepareNew(ctx context.Context, obj runtime.Object) error {
	if !s.registryStamps {
		if err := s.server.stampCreation(ctx, obj.(metav1.Object)); err != nil {
			return err
		}
	}
	if !s.kind.Namespaced || s.server.config.StrictNamespaces {
		return nil
	}
	return s.server.ensureNamespace(obj.(metav1.Object).GetNamespace())
}

func (s *observedStorage) GuaranteedUpdate(
	ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, tryUpdate storage.UpdateFunc, suggestion runtime.Object,
) error {
	update := func(existing runtime.Object, stored storage.ResponseMeta) (runtime.Object, *uint64, error) {
		deletion, managers := existing.(metav1.Object).GetDeletionTimestamp().DeepCopy(), existing.(metav1.Object).GetManagedFields()
		obj, ttl, err := tryUpdate(existing, stored)
		if err != nil {
			return nil, nil, err
		}
		if isNew := stored.ResourceVersion == 0; isNew {
			return obj, ttl, s.prepareNew(ctx, obj)
		}
		if s.kind.Upstream { // whose subresources have copies of the registry, with no hook of ours
			if err := s.server.stampUpdate(obj.(metav1.Object), managers); err != nil {
				return nil, nil, err
			}
		}
		return obj, ttl, s.server.stampDeletion(obj.(metav1.Object), deletion)
	}
	return s.afterWrite(ctx, out, s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, update, suggestion))
}

func (s *observedStorage) Delete(
	ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, suggestion runtime.Object, options storage.DeleteOptions,
) error {
	return s.afterWrite(ctx, out, s.Interface.Delete(ctx, key, out, preconditions, validate, suggestion, options))
}

// afterWrite tells the garbage collector and updates the served CRDs, before the write returns.
func (s *observedStorage) afterWrite(ctx context.Context, out runtime.Object, err error) error {
	obj, readable := out.(metav1.Object)
	if err != nil || !readable {
		return err
	}
	server, ref := s.server, refTo(s.kind, obj)
	if ctx.Value(bootstrapKey{}) != nil {
		server.noteImplicit(ref, obj.GetUID())
		return nil
	}
	server.mu.Lock()
	server.writes[ref.Resource.GroupResource()]++
	server.mu.Unlock()

	switch {
	case server.collector == nil:
	case isEvents(s.kind):
		server.collector.ObserveOutsideGraph(ref)
	default:
		server.collector.Observe(ref)
	}
	switch {
	case s.kind.Resource() == definitionsResource:
		return server.syncDefinition(obj.GetName())
	case s.kind.Custom:
		return server.finalizeDefinition(s.kind, s)
	}
	return nil
}
