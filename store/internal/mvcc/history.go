package mvcc

import (
	"context"
	"iter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/cache"
	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/base/record"
)

// Change is a record with the one that it replaced.
type Change struct {
	*record.Record
	Prev *record.Record // nil for a creation
}

func (c Change) ringEntry(topics []string) cache.Entry[Change] {
	size := c.Size()
	if c.Prev != nil {
		size += c.Prev.Size()
	}
	return cache.Entry[Change]{Version: rv.FromRevision(c.Rev), Topics: topics, Size: size, Value: c}
}

// Changes yields the changes in scope with revisions in (after, through]. If
// after is 0 they begin at the floor, wherever that is when the first is read.
func (r *Resource) Changes(ctx context.Context, scope Scope, after, through int64) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		e := r.engine
		position, end, fromFloor := after, min(through, r.LastRev()), after == 0
		err := e.tasks.CheckOpen(ctx)
		if !fromFloor {
			err = e.CheckRevision(ctx, after)
		}
		for err == nil {
			if fromFloor {
				position = max(position, e.State().Floor)
			}
			if position >= end {
				return
			}
			var changes []Change
			changes, position, err = e.history(ctx, scope, position, end)
			if fromFloor && apierrors.IsResourceExpired(err) {
				err = nil
			}
			for _, c := range changes {
				fromFloor = false
				if !yield(c, nil) {
					return
				}
			}
		}
		yield(Change{}, err)
	}
}

// history reads from the log the first changes in (after, through], and
// returns the revision up to which they are complete.
func (e *Engine) history(ctx context.Context, scope Scope, after, through int64) ([]Change, int64, error) {
	if err := e.CheckRevision(ctx, after); err != nil {
		return nil, 0, err
	}
	page, err := e.log.History(record.Span{After: after, Through: through, Prefix: scope.Key})
	if err != nil {
		return nil, 0, e.explainReadError(err, after)
	}

	var changes []Change
	var prevRevs []int64
	for _, r := range page.Records {
		if !scope.Contains(r.Key) {
			continue
		}
		changes = append(changes, Change{Record: r})
		if r.PrevRev != 0 {
			prevRevs = append(prevRevs, r.PrevRev)
		}
	}
	prevs, err := e.readPage(prevRevs)
	if err != nil {
		return nil, 0, e.explainReadError(err, after)
	}
	for i := range changes {
		switch {
		case changes[i].PrevRev == 0:
		case len(prevs) == 0: // the read stopped short, and so does the page
			through := changes[i].Rev - 1
			clear(changes[i:])
			return changes[:i], through, nil
		default:
			changes[i].Prev, prevs = prevs[0], prevs[1:]
		}
	}
	return changes, page.Through, nil
}
