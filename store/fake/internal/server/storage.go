package server

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
)

// observedStorage sees each write that reaches the store. Dry runs and refused writes do not.
type observedStorage struct {
	storage.Interface
	mount *mount
}

func (s observedStorage) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	if seed := seedOf(ctx); seed != nil {
		if err := s.mount.applySeed(ctx, obj, seed); err != nil {
			return err
		}
		if s.mount.server.isImplicitNamespace(obj) {
			replace := storage.SimpleUpdate(func(runtime.Object) (runtime.Object, error) { return obj, nil })
			return s.afterWrite(out, s.Interface.GuaranteedUpdate(ctx, key, out, true, nil, replace, nil))
		}
	}
	if err := s.mount.dropManagedFieldsIfLarge(ctx, obj); err != nil {
		return err
	}
	if err := s.mount.prepareNamespace(obj); err != nil {
		return err
	}
	return s.afterWrite(out, s.Interface.Create(ctx, key, obj, out, ttl))
}

func (s observedStorage) GuaranteedUpdate(
	ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, tryUpdate storage.UpdateFunc, suggestion runtime.Object,
) error {
	update := func(existing runtime.Object, stored storage.ResponseMeta) (runtime.Object, *uint64, error) {
		deletion := existing.(metav1.Object).GetDeletionTimestamp().DeepCopy()
		obj, ttl, err := tryUpdate(existing, stored)
		if err == nil {
			err = s.mount.dropManagedFieldsIfLarge(ctx, obj)
		}
		if err != nil {
			return nil, nil, err
		}
		if isNew := stored.ResourceVersion == 0; isNew {
			return obj, ttl, s.mount.prepareNamespace(obj)
		}
		return obj, ttl, s.mount.server.stampDeletion(obj.(metav1.Object), deletion)
	}
	return s.afterWrite(out, s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, update, suggestion))
}

func (s observedStorage) Delete(
	ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, suggestion runtime.Object, options storage.DeleteOptions,
) error {
	return s.afterWrite(out, s.Interface.Delete(ctx, key, out, preconditions, validate, suggestion, options))
}

// afterWrite tells the garbage collector and updates the served CRDs, before the write returns.
func (s observedStorage) afterWrite(out runtime.Object, err error) error {
	obj, readable := out.(metav1.Object)
	if err != nil || !readable {
		return err
	}
	server, kind := s.mount.server, s.mount.kind
	switch {
	case server.collector == nil:
	case isEvents(kind):
		server.collector.ObserveOutsideGraph(s.mount.refTo(obj))
	default:
		server.collector.Observe(s.mount.refTo(obj))
	}
	switch {
	case kind.Resource() == definitionsResource:
		return server.syncDefinition(obj.GetName())
	case kind.Custom:
		return server.finalizeDefinition(s.mount)
	}
	return nil
}
