package mvcc

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/notify"
)

// A round of compaction takes many obsolete revisions and sorts them, since neighbors
// share a page of the file. It frees them in small steps, so that no writer waits long.
const (
	maxChangesPerRound = 1 << 17
	maxChangesPerStep  = 2048
	maxPagesPerStep    = 128 // the journal's syncs queue behind the writes of these pages
)

type compactor struct {
	wake    notify.Signal // history has passed a limit, the floor has risen, or the clock has gone back
	dueAt   atomic.Int64  // the next check of age, in Unix microseconds
	running chan struct{} // a lock that a context can give up on; held during a round
	rounds  atomic.Int64  // those that have freed something

	retentionSuspended atomic.Int32 // the number of callers who want that
}

// pause waits for the round under way, and keeps the next from starting.
func (c *compactor) pause(ctx context.Context) error {
	select {
	case c.running <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *compactor) resume() {
	<-c.running
}

// Compact raises the floor to rev, durably, and then frees what lies below it.
func (e *Engine) Compact(ctx context.Context, rev int64) error {
	if err := e.commitFloor(ctx, rev); err != nil {
		return err
	}
	return e.free(ctx)
}

// RaiseFloor is Compact that leaves the freeing to the background, where it may have to wait for a backup.
func (e *Engine) RaiseFloor(ctx context.Context, rev int64) error {
	defer e.compactor.wake.Raise()
	return e.commitFloor(ctx, rev)
}

func (e *Engine) commitFloor(ctx context.Context, rev int64) error {
	if err := e.CheckWritable(ctx); err != nil {
		return err
	}
	if err := e.catchUpTo(ctx, rev); err != nil {
		return err
	}
	if head := e.State().Head; rev > head {
		return errs.TooNew(rev, head)
	}
	if err := e.SkipIdleConsumers(ctx, rev); err != nil {
		return err
	}
	if _, err := e.Commit(ctx, Txn{floor: rev, urgent: true}); err != nil {
		return err
	}
	return e.SkipIdleConsumers(ctx, rev) // those that have caught up meanwhile
}

func (e *Engine) free(ctx context.Context) error {
	defer e.releaseCompacted()
	for {
		freed, err := e.freeRound(ctx)
		if !freed {
			return err
		}
	}
}

// freeRound removes some garbage from the log and only then from the index, so
// that what fails to go is tried again.
func (e *Engine) freeRound(ctx context.Context) (freed bool, err error) {
	if err := e.compactor.pause(ctx); err != nil {
		return false, err
	}
	defer e.compactor.resume()

	e.mu.RLock()
	revs, changes := e.index.Garbage(e.state.Floor, maxChangesPerRound)
	e.mu.RUnlock()
	slices.Sort(revs) // which also keeps each tombstone after the version that it deleted
	for len(revs) > 0 {
		n := stepLength(revs)
		if err := e.tasks.CheckOpen(ctx); err != nil {
			return false, err
		}
		if err := e.log.Discard(revs[:n]); err != nil {
			return false, err
		}
		revs = revs[n:]
	}
	if changes > 0 {
		e.compactor.rounds.Add(1)
	}
	for left := changes; left > 0; left -= maxChangesPerStep {
		e.mu.Lock()
		e.index.Forget(min(left, maxChangesPerStep))
		e.mu.Unlock()
	}
	return changes > 0, nil
}

// stepLength returns how many of the sorted revisions one step may free.
func stepLength(sorted []int64) (n int) {
	const revsPerPage = 32
	for pages := 0; n < min(len(sorted), maxChangesPerStep) && pages < maxPagesPerStep; n++ {
		if n == 0 || sorted[n]/revsPerPage != sorted[n-1]/revsPerPage {
			pages++
		}
	}
	return n
}
