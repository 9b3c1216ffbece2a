package engine

import (
	"context"
	"slices"
	"time"

	"github.com/logbook/logbook/store/internal/problem"
)

// A round of compaction takes much garbage at once and sorts it, since neighbors
// share a page of the log. It frees that in small steps, so that no writer waits long.
const (
	roundChanges = 1 << 17
	stepChanges  = 2048
	stepPlaces   = 128 // each costs a page, and the journal's syncs queue behind those
)

type compactor struct {
	pressure signal        // a limit has been reached
	turn     chan struct{} // holds a token during a round
}

// pause waits for the round under way, and keeps the next from starting.
func (c *compactor) pause(ctx context.Context) error {
	select {
	case c.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *compactor) resume() {
	<-c.turn
}

// Compact raises the floor to rev, durably, and then frees what lies below it.
func (e *Engine) Compact(ctx context.Context, rev int64) error {
	if err := e.Writable(ctx); err != nil {
		return err
	}
	if err := e.reach(ctx, rev); err != nil {
		return err
	}
	if head := e.State().Head; rev > head {
		return problem.TooNew(rev, head)
	}
	if _, err := e.Commit(ctx, Txn{floor: rev}); err != nil {
		return err
	}
	for {
		if freed, err := e.freeRound(ctx); !freed {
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
	revs, changes := e.index.Garbage(e.state.Floor, roundChanges)
	e.mu.RUnlock()
	slices.Sort(revs) // which also keeps each tombstone after what it buried
	for len(revs) > 0 {
		n := stepLength(revs)
		if err := e.Usable(ctx); err != nil {
			return false, err
		}
		if err := e.log.Discard(revs[:n]); err != nil {
			return false, err
		}
		revs = revs[n:]
	}
	for left := changes; left > 0; left -= stepChanges {
		e.mu.Lock()
		e.index.Forget(min(left, stepChanges))
		e.mu.Unlock()
	}
	return changes > 0, nil
}

func stepLength(sorted []int64) (n int) {
	const revsPerPlace = 32
	for places := 0; n < min(len(sorted), stepChanges) && places < stepPlaces; n++ {
		if n == 0 || sorted[n]/revsPerPlace != sorted[n-1]/revsPerPlace {
			places++
		}
	}
	return n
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
	cutoff := e.Now().Add(-e.config.Retention).UnixMicro()
	for {
		e.mu.RLock()
		keep := e.historyLimit()
		if e.index.Totals().HistoryBytes > keep {
			keep -= keep / 4 // some room, or the next write would call for another round
		}
		floor := max(e.index.FloorFor(cutoff, keep, roundChanges), e.state.Floor)
		_, due := e.index.Garbage(floor, 1)
		e.mu.RUnlock()
		if due == 0 {
			return nil
		}
		if err := e.Compact(e.lifetime, floor); err != nil {
			return err
		}
	}
}
