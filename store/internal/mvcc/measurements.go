package mvcc

import (
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/logbook/logbook/store/internal/base/histogram"
)

// Measurements is what the metrics report of the engine, beyond its [Stats].
type Measurements struct {
	CommitTimes histogram.Snapshot // of each call of Commit, whatever its outcome
	SyncTimes   histogram.Snapshot // of each group appended to the log
	RefusedFull int64              // the commits that there was no room for
	Shared      bool               // whether the log is
	Resources   map[string]ResourceMeasurements
}

// ResourceMeasurements describes the resource under one key prefix.
type ResourceMeasurements struct {
	Usage
	// WatchLag is the age of the oldest change that the reader of a feed is still busy with.
	WatchLag time.Duration
}

// Measurements returns the current figures. Their cost grows with the number of feeds.
func (e *Engine) Measurements() Measurements {
	m := Measurements{
		CommitTimes: e.commits.commitTimes.Snapshot(),
		SyncTimes:   e.commits.syncTimes.Snapshot(),
		RefusedFull: e.commits.refusedFull.Load(),
		Shared:      e.shared != nil,
		Resources:   map[string]ResourceMeasurements{},
	}
	e.mu.RLock()
	resources := maps.Clone(e.resources)
	e.mu.RUnlock()

	now := e.tasks.Now() // the clock that commit times come from
	for prefix, r := range resources {
		lag := r.feeds.lag(now, prefix)
		if keyspace := resources[""]; keyspace != nil {
			lag = max(lag, keyspace.feeds.lag(now, prefix))
		}
		m.Resources[prefix] = ResourceMeasurements{Usage: r.Usage(), WatchLag: lag}
	}
	return m
}

// feedSet is the open feeds of a resource.
type feedSet struct {
	mu    sync.Mutex
	feeds map[*Feed]struct{}
}

func (s *feedSet) add(f *Feed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.feeds == nil {
		s.feeds = map[*Feed]struct{}{}
	}
	s.feeds[f] = struct{}{}
}

func (s *feedSet) remove(f *Feed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.feeds, f)
}

// lag considers only the feeds that follow keys under prefix.
func (s *feedSet) lag(now time.Time, prefix string) (longest time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for f := range s.feeds {
		if since := f.busySince.Load(); since != 0 && strings.HasPrefix(f.scope.Key, prefix) {
			longest = max(longest, now.Sub(time.UnixMicro(since)))
		}
	}
	return longest
}
