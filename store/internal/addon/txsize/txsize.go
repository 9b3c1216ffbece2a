// Package txsize cuts a long job into transactions, for a log whose limits are
// known only by its refusals.
package txsize

import (
	"cmp"
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/base/errs"
)

// Job commits items in order, in as few transactions as the store takes. It
// halves a batch that is refused, and lets the size grow again with each success.
// It is for one goroutine at a time.
type Job[T any] struct {
	// Max is the most items in one transaction.
	Max int
	// Commit runs one transaction. It may take only the first items of batch, at
	// least one, and returns how many it took, also when it fails.
	Commit func(ctx context.Context, batch []T) (taken int, err error)
	// IsItemError, if set, reports whether one bad item can cause err. Being too large always counts.
	IsItemError func(err error) bool
	// Skip, if set, is given an item that fails on its own with such an error. The
	// job goes on after it, unless Skip fails.
	Skip func(ctx context.Context, item T, cause error) error

	size int // of the next batch; 0 for Max
}

// Run commits items. With an error it returns those that are not done.
func (j *Job[T]) Run(ctx context.Context, items []T) (left []T, err error) {
	for len(items) > 0 {
		size := cmp.Or(j.size, j.Max)
		taken, err := j.Commit(ctx, items[:min(len(items), size)])
		switch {
		case err == nil:
			j.size = min(size+size/8+1, j.Max) // the items that were too large may be done
		case taken > 1 && (j.mayBeOneItem(err) || errors.Is(err, errs.ErrDeleteFewer)):
			j.size = taken / 2
			continue
		case !j.mayBeOneItem(err) || j.Skip == nil:
			return items, err
		default:
			if err := j.Skip(ctx, items[0], err); err != nil {
				return items, err
			}
		}
		items = items[max(taken, 1):]
	}
	return nil, nil
}

func (j *Job[T]) mayBeOneItem(err error) bool {
	return apierrors.IsRequestEntityTooLargeError(err) || j.IsItemError != nil && j.IsItemError(err)
}
