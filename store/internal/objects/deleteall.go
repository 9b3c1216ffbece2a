package objects

import (
	"cmp"
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

var errNotSelected = errors.New("the object is gone, or no longer selected")

// DeleteAll deletes the selected objects a few at a time, or with a positive limit the first of them.
// Each is selected when it is deleted. It decodes none unless s has a Match.
func (h *Handle) DeleteAll(ctx context.Context, s Selection, limit int64) (deleted int, _ error) {
	for start := ""; ; {
		want := int64(batchOps)
		if limit > 0 {
			want = min(want, limit-int64(deleted))
		}
		ops, next, err := h.nextDeletions(ctx, Query{Selection: s, Start: start, Limit: want})
		if err != nil {
			return deleted, err
		}
		committed, err := h.store.commitInParts(ctx, ops, func(op mvcc.Op, _ error) error {
			err := h.deleteIfSelected(ctx, s, op.Key)
			if err == nil {
				deleted++
			} else if !errors.Is(err, errNotSelected) {
				return err
			}
			return nil
		})
		deleted += committed
		if err != nil || next == "" || limit > 0 && int64(deleted) == limit {
			return deleted, err
		}
		start = next
	}
}

// nextDeletions also returns the key to go on from, or "" at the end.
func (h *Handle) nextDeletions(ctx context.Context, q Query) (ops []mvcc.Op, next string, _ error) {
	head, err := h.store.engine.Head(ctx)
	if err != nil {
		return nil, "", err
	}
	next = cmp.Or(q.Start, q.Scope.Key)
	for r, err := range h.candidates(ctx, q, head) {
		if apierrors.IsResourceExpired(err) { // its own deletions can set off a compaction
			return ops, next, nil
		}
		if err == nil {
			next, err = r.Key+"\x00", h.checkSelected(ctx, q.Selection, r)
		}
		if errors.Is(err, errNotSelected) {
			continue
		}
		if err != nil {
			return nil, "", err
		}
		ops = append(ops, mvcc.Op{Action: mvcc.Delete, Key: r.Key, Expect: r.Rev})
		if int64(len(ops)) == q.Limit {
			return ops, next, nil
		}
	}
	return ops, "", nil
}

func (h *Handle) deleteIfSelected(ctx context.Context, s Selection, key string) error {
	_, err := h.store.WriteWithRetry(ctx, func(read *PlanReader) (Write, error) {
		r, err := read.Read(key)
		if err == nil {
			err = h.checkSelected(ctx, s, r)
		}
		if err != nil {
			return Write{}, err
		}
		return PlanDelete(r, h.Codec.Empty()), nil
	})
	return err
}

func (h *Handle) checkSelected(ctx context.Context, s Selection, r *record.Record) error {
	if r == nil {
		return errNotSelected
	}
	if s.Match == nil {
		return nil
	}
	item, err := s.readIfSelected(ctx, r, h.readWithoutKeeping)
	if err == nil && item.Object == nil {
		return errNotSelected
	}
	return err
}
