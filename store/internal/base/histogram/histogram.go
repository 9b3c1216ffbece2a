// Package histogram counts how long things take, with no lock and no allocation.
//
// It goes by the system's monotonic clock. A database's own clock may stand still
// or jump, and says nothing about how long a disk took.
package histogram

import (
	"sync/atomic"
	"time"
)

// Bounds are the upper bounds of the buckets, each inclusive.
var Bounds = [...]time.Duration{
	10 * time.Microsecond, 100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second,
}

// Histogram is safe for concurrent use. The zero Histogram is empty.
type Histogram struct {
	buckets [len(Bounds) + 1]atomic.Uint64 // the last has no bound
	sum     atomic.Int64
}

// Observe counts one duration.
func (h *Histogram) Observe(d time.Duration) {
	i := 0
	for i < len(Bounds) && d > Bounds[i] {
		i++
	}
	h.buckets[i].Add(1)
	h.sum.Add(int64(d))
}

// Snapshot is what a histogram has counted. Sum may be off by the observations that were under way.
type Snapshot struct {
	AtMost [len(Bounds)]uint64 // how many took no longer than each bound
	Count  uint64
	Sum    time.Duration
}

// Snapshot returns the counts so far.
func (h *Histogram) Snapshot() Snapshot {
	s := Snapshot{Sum: time.Duration(h.sum.Load())}
	for i := range Bounds {
		s.Count += h.buckets[i].Load()
		s.AtMost[i] = s.Count
	}
	s.Count += h.buckets[len(Bounds)].Load()
	return s
}

// epoch lets a timer use time.Since, which reads one clock where time.Now reads two.
var epoch = time.Now()

// Timer is an observation under way.
type Timer struct {
	histogram *Histogram
	began     time.Duration
}

// Start begins an observation: defer h.Start().Stop().
func (h *Histogram) Start() Timer {
	return Timer{h, time.Since(epoch)}
}

// Stop counts the time since Start.
func (t Timer) Stop() {
	t.histogram.Observe(time.Since(epoch) - t.began)
}
