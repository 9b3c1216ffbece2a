package mvcc

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/logbook/logbook/store/internal/mvcc/keyindex"
)

// This file decides when to compact, and how far. compact.go does it.

// SuspendRetention keeps history whatever its age, until resume is called. The limits on its size still hold.
func (e *Engine) SuspendRetention() (resume func()) {
	e.compactor.retentionSuspended.Add(1)
	return sync.OnceFunc(func() { e.compactor.retentionSuspended.Add(-1) })
}

func (e *Engine) compactionInterval() time.Duration {
	return min(max(e.config.Retention/5, 10*time.Millisecond), time.Minute)
}

// scheduleCompaction returns the timer of the next check of age.
func (e *Engine) scheduleCompaction() <-chan time.Time {
	due := e.tasks.Now().Add(e.compactionInterval())
	e.compactor.dueAt.Store(due.UnixMicro())
	return e.tasks.At(due)
}

// clockWentBack reports whether the timer was set by a clock that was far ahead
// of now. A timer of an injected clock would wait until the clock got there again.
func (e *Engine) clockWentBack(now int64) bool {
	return e.compactor.dueAt.Load()-now > 2*e.compactionInterval().Microseconds()
}

func (e *Engine) wakeCompactorIfClockWentBack(now int64) {
	if e.clockWentBack(now) {
		e.compactor.wake.Raise()
	}
}

// compactInBackground does not compact at once, so that watchers have time to
// resume after a long stop.
func (e *Engine) compactInBackground(ctx context.Context, timer <-chan time.Time) {
	var floorAtLastCheck int64
	for wake := e.compactor.wake; ; {
		select {
		case <-ctx.Done():
			return
		case <-wake:
			if e.clockWentBack(e.tasks.Now().UnixMicro()) {
				timer = e.scheduleCompaction()
			}
		case <-timer:
			timer, wake = e.scheduleCompaction(), e.compactor.wake
			e.releaseCompacted()
			e.trimRings(floorAtLastCheck) // a reader that polls has had its time
			floorAtLastCheck = e.State().Floor
			if e.SkipIdleConsumers(ctx, floorAtLastCheck) == nil { // or else they hold history back until the next check
				e.warnOfSlowConsumer()
			}
		}
		e.backdateFutureChanges()
		if err := e.compactAsNeeded(ctx, 0); err != nil {
			if e.tasks.CheckOpen(ctx) != nil || e.lastingFailure() != nil {
				return
			}
			e.tasks.Reporter().Warn("compaction failed; it will be retried", err)
			wake = nil // until the timer, or each write would set off another failure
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
		}
		err := e.free(ctx)
		if err != nil && e.tasks.CheckOpen(ctx) == nil {
			e.tasks.Reporter().Warn("compacted history could not be freed; it will be retried", err)
		}
	}
}

// backdateFutureChanges undoes the effect of a wrong clock. It visits every deadline
// with writers held up, so it ignores the small differences between replicas' clocks.
func (e *Engine) backdateFutureChanges() {
	const tolerance = time.Minute
	e.mu.RLock()
	newest := e.index.NewestTime()
	e.mu.RUnlock()
	now, err := e.tasks.ReadClock()
	if err != nil || newest <= now.Add(tolerance).UnixMicro() {
		return
	}
	e.mu.Lock()
	e.index.Backdate(now.UnixMicro())
	e.mu.Unlock()
	e.expirer.sooner.Raise()
}

// historyLimits are how much history may be kept.
type historyLimits struct {
	bytes     int64 // of keys and values
	footprint int64
}

// historyLimits makes history give way before it fills the database, or one busy resource
// would stop the writes of all. It leaves reserved bytes free for a waiting write. The caller holds mu.
func (e *Engine) historyLimits(reserved int64) historyLimits {
	live, _ := e.sizes()
	return historyLimits{e.config.HistoryLimit, threeQuarters(max(e.config.SizeLimit-live-reserved, 0))}
}

func (e *Engine) historyFits(t keyindex.Totals, limits historyLimits) bool {
	return t.HistoryBytes <= limits.bytes && e.footprint(t.HistoryRecords, t.HistoryBytes) <= limits.footprint
}

func threeQuarters(n int64) int64 {
	return n - n/4
}

// compactAsNeeded frees the history that is too old or too much, with room reserved for a write.
func (e *Engine) compactAsNeeded(ctx context.Context, reserved int64) error {
	now := e.tasks.Now()
	for {
		floor, due := e.nextFloor(now, reserved)
		if !due {
			return nil
		}
		err := e.Compact(ctx, floor)
		if err != nil || reserved > 0 { // a writer tries again after one round, so that others cannot keep it here
			return err
		}
	}
}

// nextFloor returns the floor to compact to, and whether that would free anything.
func (e *Engine) nextFloor(now time.Time, reserved int64) (floor int64, due bool) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	limits := e.historyLimits(reserved)
	if !e.historyFits(e.index.Totals(), limits) { // free some more, or the next write would call for another round
		limits = historyLimits{threeQuarters(limits.bytes), threeQuarters(limits.footprint)}
	}
	return e.floorWithin(now, limits)
}

// floorWithin is nextFloor for given limits. The caller holds mu.
func (e *Engine) floorWithin(now time.Time, limits historyLimits) (floor int64, due bool) {
	fits := func(left keyindex.Totals) bool { return e.historyFits(left, limits) }
	_, consumed := e.slowestConsumer()
	floor = max(e.index.FloorFor(now.UnixMicro(), e.cutoff(now), consumed, fits, maxChangesPerRound), e.state.Floor)
	_, changes := e.index.Garbage(floor, 1)
	return floor, changes > 0
}

// cutoff returns the time up to which history is too old to keep.
func (e *Engine) cutoff(now time.Time) int64 {
	if e.compactor.retentionSuspended.Load() > 0 {
		return math.MinInt64
	}
	return now.Add(-e.config.Retention).UnixMicro()
}
