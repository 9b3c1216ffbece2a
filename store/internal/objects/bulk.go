package objects

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// CommitBulk commits any number of encoded writes as one transaction, and with them
// the descriptions of the new resources that they are in, by key prefix. It fails with
// [mvcc.ErrConflict] if an object has changed or such a resource has appeared.
func (s *Store) CommitBulk(ctx context.Context, ops []mvcc.Op, added map[string]catalogue.Description) error {
	return s.catalogue.CommitWith(ctx, mvcc.Txn{Ops: ops, Bulk: true}, added)
}

// A long job commits small transactions, so that other writers never wait long for one.
const (
	batchOps   = 128
	batchBytes = 256 << 10
)

// commitInParts commits operations that do not depend on each other. It halves them until it has found
// those that conflict or are too large, and gives each of those to onRefusal. It returns how many others there were.
func (s *Store) commitInParts(ctx context.Context, ops []mvcc.Op, onRefusal func(mvcc.Op, error) error) (committed int, _ error) {
	if len(ops) == 0 {
		return 0, nil
	}
	_, err := s.submit(ctx, mvcc.Txn{Ops: ops})
	switch {
	case err == nil:
		return len(ops), nil
	case errors.Is(err, errs.ErrDeleteFewer) && len(ops) > 1: // the disk is full
	case !apierrors.IsRequestEntityTooLargeError(err) && !errors.Is(err, mvcc.ErrConflict):
		return 0, err
	case len(ops) == 1:
		return 0, onRefusal(ops[0], err)
	}
	committed, err = s.commitInParts(ctx, ops[:len(ops)/2], onRefusal)
	if err != nil {
		return committed, err
	}
	more, err := s.commitInParts(ctx, ops[len(ops)/2:], onRefusal)
	return committed + more, err
}

// Version names one version of the object at a key.
type Version struct {
	Key string
	Rev int64
}

// DeleteVersions deletes objects without decoding them, all or none. It fails
// with [mvcc.ErrConflict] if one of the versions is not the current one.
func (s *Store) DeleteVersions(ctx context.Context, versions []Version) error {
	ops := make([]mvcc.Op, len(versions))
	for i, v := range versions {
		ops[i] = mvcc.Op{Action: mvcc.Delete, Key: v.Key, Expect: v.Rev}
	}
	_, err := s.engine.Commit(ctx, mvcc.Txn{Ops: ops})
	return err
}

// SetEvictor lets a write that finds the database full make room among the objects at prefix.
func (s *Store) SetEvictor(prefix string, evictor mvcc.Evictor) {
	s.engine.SetEvictor(prefix, evictor)
}
