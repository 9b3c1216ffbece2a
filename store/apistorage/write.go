package apistorage

import (
	"context"
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/objects"
)

// plan makes the write that should follow current, which is nil if the key is absent.
type plan func(fullKey string, current *record.Record) (objects.Write, error)

// writeWithRetry reads a key, plans and commits, retrying on conflict. No lock is
// held meanwhile, so a plan may call the storage. The caller's suggestion of
// the current object is never needed, as reading it is as cheap.
func (s *resourceStorage) writeWithRetry(ctx context.Context, key string, out runtime.Object, plan plan) error {
	fullKey, err := s.fullKey(key, false)
	if err != nil {
		return err
	}
	var planErr error // may be the caller's own, which is returned as it is
	w, err := s.store.WriteWithRetry(ctx, func(latest *objects.PlanReader) (objects.Write, error) {
		current, err := latest.Read(fullKey)
		if err != nil {
			return objects.Write{}, err
		}
		w, err := plan(fullKey, current)
		planErr = err
		return w, err
	})
	if err != nil && planErr == nil {
		return markTooLarge(ctx, err)
	}
	if err != nil || out == nil {
		return err
	}
	return s.assign(out, w.Object)
}

func (s *resourceStorage) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	return s.writeWithRetry(ctx, key, out, func(fullKey string, current *record.Record) (objects.Write, error) {
		if version, err := versioner.ObjectResourceVersion(obj); err == nil && version != 0 {
			return objects.Write{}, storage.ErrResourceVersionSetOnCreate
		}
		if current != nil {
			return objects.Write{}, storage.NewKeyExistsError(fullKey, 0)
		}
		return s.put(ctx, fullKey, nil, obj, ttl)
	})
}

// GuaranteedUpdate does as the storage on etcd does, not as the interface says:
// it reports no TTL, and a nil one from tryUpdate clears it. The registry relies on that pair.
func (s *resourceStorage) GuaranteedUpdate(
	ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, tryUpdate storage.UpdateFunc, _ runtime.Object,
) error {
	return s.writeWithRetry(ctx, key, out, func(fullKey string, current *record.Record) (w objects.Write, err error) {
		var obj runtime.Object
		if current == nil && ignoreNotFound {
			obj = s.handle.Codec.Empty()
		} else {
			obj, err = s.existing(ctx, fullKey, current)
		}
		if err != nil {
			return w, err
		}
		if err := preconditions.Check(fullKey, obj); err != nil {
			return w, err
		}
		updated, ttl, err := tryUpdate(obj, storage.ResponseMeta{ResourceVersion: uint64(current.Revision())})
		if err != nil {
			return w, err
		}
		if ttl == nil {
			return s.put(ctx, fullKey, current, updated, 0)
		}
		return s.put(ctx, fullKey, current, updated, *ttl)
	})
}

func (s *resourceStorage) put(ctx context.Context, fullKey string, current *record.Record, obj runtime.Object, ttlSeconds uint64) (objects.Write, error) {
	if err := versioner.PrepareObjectForStorage(obj); err != nil {
		return objects.Write{}, fmt.Errorf("PrepareObjectForStorage failed: %w", err)
	}
	w, err := s.handle.PlanPut(ctx, fullKey, current, obj, time.Duration(min(ttlSeconds, math.MaxUint32))*time.Second)
	return w, storageError(err)
}

func (s *resourceStorage) existing(ctx context.Context, fullKey string, current *record.Record) (runtime.Object, error) {
	if current == nil {
		return nil, storage.NewKeyNotFoundError(fullKey, 0)
	}
	obj, err := s.handle.PrivateCopy(ctx, current)
	return obj, storageError(err)
}

func (s *resourceStorage) Delete(
	ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, _ runtime.Object, opts storage.DeleteOptions,
) error {
	if validate == nil {
		validate = storage.ValidateAllObjectFunc
	}
	if opts.ExpectTransformOrDecodeError {
		return s.deleteCorrupt(ctx, key, preconditions, validate)
	}
	return s.writeWithRetry(ctx, key, out, func(fullKey string, current *record.Record) (w objects.Write, err error) {
		obj, err := s.existing(ctx, fullKey, current)
		if err != nil {
			return w, err
		}
		if err := preconditions.Check(fullKey, obj); err != nil {
			return w, err
		}
		return objects.PlanDelete(current, obj.DeepCopyObject()), validate(ctx, obj)
	})
}

// deleteCorrupt bypasses finalizers, so it deletes only what cannot be read.
func (s *resourceStorage) deleteCorrupt(ctx context.Context, key string, preconditions *storage.Preconditions, validate storage.ValidateObjectFunc) error {
	return s.writeWithRetry(ctx, key, nil, func(fullKey string, current *record.Record) (w objects.Write, err error) {
		if current == nil {
			return w, storage.NewKeyNotFoundError(fullKey, 0)
		}
		switch _, err := s.handle.Decode(ctx, current); {
		case err == nil:
			return w, storage.NewInvalidObjError(fullKey, "unsafe deletion is not allowed because the object is decodable from storage")
		case !isCorruption(err):
			return w, storageError(err)
		}
		if err := preconditions.Check(fullKey, nil); err != nil { // which none can pass
			return w, err
		}
		return objects.PlanDelete(current, s.handle.Codec.Empty()), validate(ctx, nil) // a dry run refuses here
	})
}
