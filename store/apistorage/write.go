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

// lookup is what a key had at some revision.
type lookup struct {
	key    string         // with the root
	record *record.Record // nil if it is absent
	head   int64
}

// plan makes the write that should follow.
type plan func(current lookup) (objects.Write, error)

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
		r, err := latest.Read(fullKey)
		if err != nil {
			return objects.Write{}, err
		}
		w, err := plan(lookup{fullKey, r, latest.Head()})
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
	return s.writeWithRetry(ctx, key, out, func(current lookup) (objects.Write, error) {
		if version, err := versioner.ObjectResourceVersion(obj); err == nil && version != 0 {
			return objects.Write{}, storage.ErrResourceVersionSetOnCreate
		}
		if current.record != nil {
			return objects.Write{}, storage.NewKeyExistsError(current.key, 0)
		}
		return s.put(ctx, current, obj, ttl)
	})
}

// GuaranteedUpdate does as the storage on etcd does, not as the interface says:
// it reports no TTL, and a nil one from tryUpdate clears it. The registry relies on that pair.
func (s *resourceStorage) GuaranteedUpdate(
	ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, tryUpdate storage.UpdateFunc, _ runtime.Object,
) error {
	return s.writeWithRetry(ctx, key, out, func(current lookup) (w objects.Write, err error) {
		var obj runtime.Object
		if current.record == nil && ignoreNotFound {
			obj = s.handle.Codec.Empty()
		} else {
			obj, err = s.existing(ctx, current)
		}
		if err != nil {
			return w, err
		}
		if err := preconditions.Check(current.key, obj); err != nil {
			return w, err
		}
		updated, ttl, err := tryUpdate(obj, storage.ResponseMeta{ResourceVersion: uint64(current.record.Revision())})
		if err != nil {
			return w, err
		}
		if ttl == nil {
			return s.put(ctx, current, updated, 0)
		}
		return s.put(ctx, current, updated, *ttl)
	})
}

func (s *resourceStorage) put(ctx context.Context, current lookup, obj runtime.Object, ttlSeconds uint64) (objects.Write, error) {
	if err := versioner.PrepareObjectForStorage(obj); err != nil {
		return objects.Write{}, fmt.Errorf("PrepareObjectForStorage failed: %w", err)
	}
	w, err := s.handle.PlanPut(ctx, current.key, current.record, obj, time.Duration(min(ttlSeconds, math.MaxUint32))*time.Second)
	return w, storageError(err)
}

func (s *resourceStorage) existing(ctx context.Context, current lookup) (runtime.Object, error) {
	if current.record == nil {
		return nil, current.notFound()
	}
	obj, err := s.handle.PrivateCopy(ctx, current.record)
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
	return s.writeWithRetry(ctx, key, out, func(current lookup) (w objects.Write, err error) {
		obj, err := s.existing(ctx, current)
		if err != nil {
			return w, err
		}
		if err := preconditions.Check(current.key, obj); err != nil {
			return w, err
		}
		return objects.PlanDelete(current.record, obj.DeepCopyObject()), validate(ctx, obj)
	})
}

// deleteCorrupt bypasses finalizers, so it deletes only what cannot be read.
func (s *resourceStorage) deleteCorrupt(ctx context.Context, key string, preconditions *storage.Preconditions, validate storage.ValidateObjectFunc) error {
	return s.writeWithRetry(ctx, key, nil, func(current lookup) (w objects.Write, err error) {
		if current.record == nil {
			return w, current.notFound()
		}
		switch _, err := s.handle.Decode(ctx, current.record); {
		case err == nil:
			return w, storage.NewInvalidObjError(current.key, "unsafe deletion is not allowed because the object is decodable from storage")
		case !isCorruption(err):
			return w, storageError(err)
		}
		if err := preconditions.Check(current.key, nil); err != nil { // which none can pass
			return w, err
		}
		return objects.PlanDelete(current.record, s.handle.Codec.Empty()), validate(ctx, nil) // a dry run refuses here
	})
}
