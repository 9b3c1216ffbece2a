package server

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
)

// observedStorage is where every real write passes, and no dry run or refused one does.
type observedStorage struct {
	storage.Interface
	mount *mount
}

func (s observedStorage) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	if seed := seedOf(ctx); seed != nil {
		if err := s.mount.restore(ctx, obj, seed); err != nil {
			return err
		}
		if s.mount.server.yieldsToSeed(obj) {
			replace := storage.SimpleUpdate(func(runtime.Object) (runtime.Object, error) { return obj, nil })
			return s.written(out, s.Interface.GuaranteedUpdate(ctx, key, out, true, nil, replace, nil))
		}
	}
	if err := s.mount.prepareNamespace(obj); err != nil {
		return err
	}
	return s.written(out, s.Interface.Create(ctx, key, obj, out, ttl))
}

func (s observedStorage) GuaranteedUpdate(
	ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, tryUpdate storage.UpdateFunc, suggestion runtime.Object,
) error {
	update := func(existing runtime.Object, stored storage.ResponseMeta) (runtime.Object, *uint64, error) {
		deletion := existing.(metav1.Object).GetDeletionTimestamp().DeepCopy()
		obj, ttl, err := tryUpdate(existing, stored)
		if err != nil {
			return nil, nil, err
		}
		if isNew := stored.ResourceVersion == 0; isNew {
			return obj, ttl, s.mount.prepareNamespace(obj)
		}
		s.mount.server.stampDeletion(obj.(metav1.Object), deletion)
		return obj, ttl, nil
	}
	return s.written(out, s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, update, suggestion))
}

func (s observedStorage) Delete(
	ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, suggestion runtime.Object, options storage.DeleteOptions,
) error {
	return s.written(out, s.Interface.Delete(ctx, key, out, preconditions, validate, suggestion, options))
}

// written does what follows from a write, before the writer hears of its success.
func (s observedStorage) written(out runtime.Object, err error) error {
	obj, readable := out.(metav1.Object)
	if err != nil || !readable {
		return err
	}
	server, kind := s.mount.server, s.mount.kind
	switch {
	case server.collector == nil:
	case isEvents(kind):
		server.collector.ObserveLeaf(s.mount.refTo(obj))
	default:
		server.collector.Observe(s.mount.refTo(obj))
	}
	switch {
	case kind.Resource() == definitionsResource:
		return server.syncDefinition(obj.GetName())
	case kind.Custom:
		return server.releaseDefinition(s.mount)
	}
	return nil
}
