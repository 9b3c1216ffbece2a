package mvcc

import (
	"context"
	"slices"
	"time"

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
	overLimit notify.Signal // a limit on size has been reached
	running   chan struct{} // a lock that a context can give up on; held during a round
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
	if err := e.CheckWritable(ctx); err != nil {
		return err
	}
	if err := e.catchUpTo(ctx, rev); err != nil {
		return err
	}
	if head := e.State().Head; rev > head {
		return errs.TooNew(rev, head)
	}
	if _, err := e.Commit(ctx, Txn{floor: rev}); err != nil {
		return err
	}
	return e.free(ctx)
}

func (e *Engine) free(ctx context.Context) error {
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

func (e *Engine) compactionInterval() time.Duration {
	return min(max(e.config.Retention/5, 10*time.Millisecond), time.Minute)
}

// compactInBackground does not compact at once, so that watchers have time to
// resume after a long stop.
func (e *Engine) compactInBackground(ctx context.Context, first time.Time) {
	timer, overLimit := e.tasks.At(first), e.compactor.overLimit
	for {
		select {
		case <-ctx.Done():
			return
		case <-overLimit:
		case <-timer:
			timer, overLimit = e.tasks.After(e.compactionInterval()), e.compactor.overLimit
		}
		if err := e.compactDue(ctx); err != nil {
			if e.CheckWritable(ctx) != nil {
				return
			}
			e.tasks.Reporter().Warn("compaction failed; it will be retried", err)
			overLimit = nil // until the timer, or each write would set off another failure
		}
	}
}

// freeInBackground frees, in a read-only replica, what the others have compacted.
func (e *Engine) freeInBackground(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.tasks.After(e.compactionInterval()):
			_ = e.free(ctx) // it touches only memory, so only Close can make it fail
		}
	}
}

// historyLimit makes history give way before it fills the database, or one busy
// resource would stop the writes of all. The caller holds mu.
func (e *Engine) historyLimit() int64 {
	room := max(e.config.SizeLimit-e.index.Totals().LiveBytes-e.meta.Bytes(), 0)
	return min(e.config.HistoryLimit, room-room/4)
}

// compactDue frees the history that is too old or too much.
func (e *Engine) compactDue(ctx context.Context) error {
	cutoff := e.tasks.Now().Add(-e.config.Retention).UnixMicro()
	for {
		e.mu.RLock()
		keep := e.historyLimit()
		if e.index.Totals().HistoryBytes > keep {
			keep -= keep / 4 // some room, or the next write would call for another round
		}
		floor := max(e.index.FloorFor(cutoff, keep, maxChangesPerRound), e.state.Floor)
		_, due := e.index.Garbage(floor, 1)
		e.mu.RUnlock()
		if due == 0 {
			return nil
		}
		if err := e.Compact(ctx, floor); err != nil {
			return err
		}
	}
}
