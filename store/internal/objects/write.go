package objects

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// Write is a change of one object, ready to commit.
type Write struct {
	Op mvcc.Op
	// Object is a private copy of the object as a read will give it, or of a
	// deleted one as it last was. It gets its version when the write commits.
	Object runtime.Object

	repeats  []runtime.Object // what later writes in the transaction returned, that changed nothing more
	readBack *readBack        // nil unless the new version is to be kept decoded
}

// PlanPut prepares to store obj at key in place of current, which is nil for a
// creation. If the bytes are the same, the write only checks the revision.
// A ttl of 0 means for ever.
func (h *Handle) PlanPut(ctx context.Context, key string, current *record.Record, obj runtime.Object, ttl time.Duration) (Write, error) {
	if !h.Authoritative && h.catalogued.Load().Encrypted {
		return Write{}, &UnstorableError{key, errors.New("an apiserver encrypts this resource, so write it through that server")}
	}
	data, err := h.Codec.Encode(obj)
	if err != nil {
		return Write{}, &UnstorableError{key, err}
	}
	// Decoding first keeps out an object that would fail every later list.
	stored, err := h.Codec.Decode(data)
	if err != nil {
		return Write{}, &UnstorableError{key, fmt.Errorf("it would not read back: %w", err)}
	}
	op := mvcc.Op{Action: mvcc.Check, Key: key, Expect: current.Revision()}
	if current != nil {
		before, mustRewrite, err := h.Plaintext(ctx, current)
		if err != nil {
			return Write{}, err
		}
		if !mustRewrite && bytes.Equal(data, before) {
			return Write{Op: op, Object: stored}, nil
		}
	}

	op.Action, op.Value = mvcc.Put, data
	if ttl > 0 {
		now, err := h.store.tasks.ReadClock()
		if err != nil {
			return Write{}, err
		}
		op.Expiry = now.Add(ttl).UnixMicro()
	}
	if h.Transformer != nil {
		op.Value, err = h.Transformer.ToStorage(ctx, key, data)
	}
	if err != nil {
		return Write{}, err
	}
	if h.Transformer != nil && !h.catalogued.Load().Encrypted && !bytes.Equal(op.Value, data) {
		if err := h.store.catalogue.MarkEncrypted(ctx, h.Prefix); err != nil {
			return Write{}, err
		}
	}
	op.Terminating = current != nil && IsStepOfDeletion(stored, len(op.Value)-len(current.Value))
	return Write{Op: op, Object: stored, readBack: h.readBackFor(op, current, stored)}, nil
}

// IsStepOfDeletion recognizes the updates by which an object with finalizers or a
// grace period goes: one sets its deletionTimestamp, and others remove its finalizers.
func IsStepOfDeletion(updated runtime.Object, addedBytes int) bool {
	const maxAddedBytes = 1 << 10
	obj, hasMetadata := updated.(metav1.Object)
	return hasMetadata && addedBytes <= maxAddedBytes && obj.GetDeletionTimestamp() != nil
}

// UnstorableError says that the codec refused an object.
type UnstorableError struct {
	Key string
	Err error
}

func (e *UnstorableError) Error() string {
	return fmt.Sprintf("%q cannot be stored: %v", e.Key, e.Err)
}

// Status makes e a 400.
func (e *UnstorableError) Status() metav1.Status {
	return apierrors.NewBadRequest(e.Error()).Status()
}

// PlanDelete prepares to remove current, whose object is last.
func PlanDelete(current *record.Record, last runtime.Object) Write {
	return Write{Op: mvcc.Op{Action: mvcc.Delete, Key: current.Key, Expect: current.Rev}, Object: last}
}

// changesObject is false for a write that leaves its object as it is.
func (w Write) changesObject() bool {
	return w.Op.Action != mvcc.Check
}

// commit commits txn, which has the operations of the writes, and gives each write's object its version.
func (s *Store) commit(ctx context.Context, txn mvcc.Txn, writes ...Write) error {
	for _, w := range writes {
		w.readBack.offer()
	}
	defer func() {
		for _, w := range writes {
			w.readBack.withdraw()
		}
	}()
	last, err := s.submit(ctx, txn)
	if err != nil {
		return err
	}
	// The changes of a transaction take consecutive revisions, so count back from the last.
	for _, w := range slices.Backward(writes) {
		rev := w.Op.Expect
		if w.changesObject() {
			rev, last = last, last-1
		}
		err := setVersion(w.Object, rev)
		for _, repeat := range w.repeats {
			err = errors.Join(err, setVersion(repeat, rev))
		}
		if err != nil {
			return err
		}
		w.readBack.keep(ctx, rev)
	}
	return nil
}

// submit is the engine's Commit, for the writes that a user's function can make.
func (s *Store) submit(ctx context.Context, txn mvcc.Txn) (head int64, err error) {
	head, err = s.engine.Commit(ctx, txn)
	if err == nil {
		s.contention.tracers.noteCommit(txn.Ops)
	}
	return head, err
}
