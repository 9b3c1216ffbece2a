package engine

import (
	"context"
	"time"

	"github.com/logbook/logbook/store/internal/problem"
)

// One step of compaction frees at most this much, so that no writer waits long.
const (
	stepChanges = 2048
	stepBytes   = 4 << 20
)

type compactor struct {
	pressure signal        // a limit has been reached
	turn     chan struct{} // holds a token during a step
}

// Compact raises the floor to rev, durably, and then frees what lies below it.
func (e *Engine) Compact(ctx context.Context, rev int64) error {
	if err := e.Writable(ctx); err != nil {
		return err
	}
	if head := e.State().Head; rev > head {
		return problem.TooNew(rev, head)
	}
	if _, err := e.Commit(ctx, Txn{floor: rev}); err != nil {
		return err
	}
	for {
		if freed, err := e.freeStep(ctx); !freed {
			return err
		}
	}
}

// freeStep removes some garbage from the log and only then from the index, so
// that what fails to go is tried again.
func (e *Engine) freeStep(ctx context.Context) (freed bool, err error) {
	select {
	case e.compactor.turn <- struct{}{}:
		defer func() { <-e.compactor.turn }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	if err := e.Usable(ctx); err != nil {
		return false, err
	}

	e.mu.RLock()
	garbage := e.index.Garbage(e.state.Floor, stepChanges, stepBytes)
	e.mu.RUnlock()
	if len(garbage.Revs) == 0 {
		return false, nil
	}
	if err := e.log.Discard(garbage.Revs); err != nil {
		return false, err
	}
	e.mu.Lock()
	e.index.Forget(garbage)
	e.mu.Unlock()
	return true, nil
}

func (e *Engine) compactionInterval() time.Duration {
	return min(max(e.config.Retention/5, 10*time.Millisecond), time.Minute)
}

// compactInBackground does not compact at once, so that watchers have time to
// resume after a long stop.
func (e *Engine) compactInBackground(first time.Time) {
	timer, pressure := e.At(first), e.compactor.pressure
	for {
		select {
		case <-e.lifetime.Done():
			return
		case <-pressure:
		case <-timer:
			timer, pressure = e.At(e.Now().Add(e.compactionInterval())), e.compactor.pressure
		}
		if err := e.compactDue(); err != nil {
			if e.isClosed() || e.log.Err() != nil {
				return
			}
			e.config.Logger.Warn("compaction failed; it will be retried", "error", err)
			pressure = nil // until the timer, or each write would set off another failure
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
func (e *Engine) compactDue() error {
	const changesPerFloor = 32 * stepChanges
	cutoff := e.Now().Add(-e.config.Retention).UnixMicro()
	for {
		e.mu.RLock()
		keep := e.historyLimit()
		if e.index.Totals().HistoryBytes > keep {
			keep -= keep / 4 // some room, or the next write would call for another round
		}
		floor := max(e.index.FloorFor(cutoff, keep, changesPerFloor), e.state.Floor)
		idle := len(e.index.Garbage(floor, 1, stepBytes).Revs) == 0
		e.mu.RUnlock()
		if idle {
			return nil
		}
		if err := e.Compact(e.lifetime, floor); err != nil {
			return err
		}
	}
}
