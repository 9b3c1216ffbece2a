package mvcc

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/histogram"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc/keyindex"
)

// Stats is what store.Stats reports of the engine.
type Stats struct {
	record.State
	keyindex.Totals
	CommitStats
	DiskBytes          int64
	RingMisses         int64
	CountScans         int64
	BackgroundFailures int64
}

// CommitStats counts the groups committed since the engine was opened.
type CommitStats struct {
	Groups       int64
	Transactions int64
	LargestGroup int64
	SyncTime     time.Duration
}

type commitCounter struct {
	commitTimes histogram.Histogram
	syncTimes   histogram.Histogram
	refusedFull atomic.Int64

	mu sync.Mutex
	CommitStats
}

// finish is deferred by each Commit.
func (s *commitCounter) finish(timer histogram.Timer, err *error) {
	timer.Stop()
	if errors.Is(*err, errs.ErrFull) {
		s.refusedFull.Add(1)
	}
}

func (s *commitCounter) read() CommitStats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.CommitStats
}

func (s *commitCounter) add(transactions int, syncTime time.Duration) {
	s.syncTimes.Observe(syncTime)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Groups++
	s.Transactions += int64(transactions)
	s.LargestGroup = max(s.LargestGroup, int64(transactions))
	s.SyncTime += syncTime
}

// Stats returns the current figures.
func (e *Engine) Stats() Stats {
	stats := Stats{CommitStats: e.commits.read(), DiskBytes: e.log.DiskBytes(), RingMisses: e.ringMisses.Load(), CountScans: e.countScans.Load()}
	stats.BackgroundFailures = e.tasks.Reporter().Failures()

	e.mu.RLock()
	defer e.mu.RUnlock()
	stats.State, stats.Totals = e.state, e.index.Totals()
	return stats
}
