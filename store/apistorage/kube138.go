//go:build kube138

package apistorage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/store/internal/objects"
)

// This file has what k8s.io/apiserver v0.38 adds to storage.Interface, or changes in it.

// From v0.38 on, upstream's tests require these messages of a storage, letter for letter.
const (
	watchTooOld    = "The resourceVersion for the provided watch is too old."
	continueTooOld = "The provided continue parameter is too old to display a consistent list result. " +
		"You can start a new list without the continue parameter, or use the continue token in this response " +
		"to retrieve the remainder of the results. Continuing with the provided token results in an inconsistent list - " +
		"objects that were created, modified, or deleted between the time the first chunk was returned and now may show up in the list."
)

// notFound has the revision, which a registry gives to an object that someone else has just deleted.
func (l lookup) notFound() error {
	return storage.NewKeyNotFoundError(l.key, l.head)
}

func (l lookup) conflict() error {
	return storage.NewResourceVersionConflictsError(l.key, l.head)
}

func invalidVersionOfGet(cause error) error {
	return cause
}

func (s *resourceStorage) applyNewWatchOptions(query *objects.WatchQuery, opts storage.ListOptions) error {
	query.ExpiredMessage = watchTooOld
	switch {
	case !opts.WatchWithoutPrevKV:
		return nil
	case !opts.Predicate.Empty():
		return apierrors.NewInternalError(errors.New("watchWithoutPrevKV requires an empty predicate"))
	case s.parseKey != nil: // or else the whole object is sent, which the interface allows
		query.Tombstone = s.tombstone
	}
	return nil
}

// tombstone returns an object with nothing but the name and the namespace that are in its key.
func (s *resourceStorage) tombstone(fullKey string) (runtime.Object, error) {
	name, namespace, err := s.parseKey(strings.TrimPrefix(fullKey, s.root))
	if err != nil {
		return nil, fmt.Errorf("the key %q of a deleted object: %w", fullKey, err)
	}
	obj := s.handle.Codec.Empty()
	if named, ok := obj.(metav1.Object); ok {
		named.SetName(name)
		named.SetNamespace(namespace)
	}
	return obj, nil
}

var errNoState = errors.New("the state that the write expects is nil")

func (s *resourceStorage) DeleteOnce(ctx context.Context, key string, expected *storage.ObjState, out runtime.Object) error {
	if expected == nil {
		return errNoState
	}
	return s.writeWithRetry(ctx, key, out, func(current lookup) (w objects.Write, _ error) {
		if current.record.Revision() != expected.Rev {
			return w, current.conflict()
		}
		obj, err := s.existing(ctx, current)
		if err != nil {
			return w, err
		}
		return objects.PlanDelete(current.record, obj), nil
	})
}

// UpdateOnce does as the storage on etcd does. An update that would change nothing in the expected state
// is compared with what is stored, whatever its revision, and returns that state even if it fails.
func (s *resourceStorage) UpdateOnce(
	ctx context.Context, key string, expected *storage.ObjState, obj runtime.Object, ttl uint64, out runtime.Object, ignoreNotFound bool,
) (known *storage.ObjState, err error) {
	if expected == nil {
		return nil, errNoState
	}
	if err := versioner.PrepareObjectForStorage(obj); err != nil {
		return nil, fmt.Errorf("PrepareObjectForStorage failed: %w", err)
	}
	encoded, err := s.handle.Codec.Encode(obj)
	if err != nil {
		return nil, err
	}
	changesNothing := !expected.Stale && bytes.Equal(encoded, expected.Data)

	err = s.writeWithRetry(ctx, key, out, func(current lookup) (w objects.Write, err error) {
		switch known = expected; {
		case changesNothing:
			known, err = s.stateOf(ctx, current, ignoreNotFound)
			if err == nil && !bytes.Equal(encoded, known.Data) {
				err = storage.NewResourceVersionConflictsError(current.key, known.Rev)
			}
		case current.record.Revision() != expected.Rev:
			known, err = nil, current.conflict()
		}
		if err != nil {
			return w, err
		}
		return s.put(ctx, current, obj, ttl)
	})
	return known, err
}

func (s *resourceStorage) stateOf(ctx context.Context, current lookup, ignoreNotFound bool) (_ *storage.ObjState, err error) {
	rev := current.record.Revision()
	state := &storage.ObjState{Obj: s.handle.Codec.Empty(), Meta: &storage.ResponseMeta{ResourceVersion: uint64(rev)}, Rev: rev, Current: true, FromStorage: true}
	if current.record == nil && ignoreNotFound {
		return state, nil
	}
	state.Obj, err = s.existing(ctx, current)
	if err != nil {
		return nil, err
	}
	plain, stale, err := s.handle.Plaintext(ctx, current.record)
	if err != nil {
		return nil, storageError(err)
	}
	state.Data, state.Stale = bytes.Clone(plain), stale
	return state, nil
}
