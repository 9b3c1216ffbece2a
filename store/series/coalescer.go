package series

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/logbook/logbook/store/internal/base/notify"
)

// maxActiveBytes bounds a coalescer's memory. A series that does not fit is
// written at each occurrence, which is slower, and loses nothing while writes succeed.
const maxActiveBytes = 32 << 20

var (
	errRecorderClosed = errors.New("the recorder is closed")
	errNoMemory       = fmt.Errorf("the database takes no writes, and the recorder already holds %d MiB of series", maxActiveBytes>>20)
)

// coalescer counts occurrences in memory, and decides which series its [writer]
// stores next. It does no I/O, so no caller can be stuck in it.
//
// A series is active from an occurrence until it has gone a whole interval with
// nothing to write. Each active series falls due once an interval.
type coalescer struct {
	events   *Events
	work     notify.Signal    // wakes the writer
	progress notify.Broadcast // wakes those who wait for the writer

	mu       sync.Mutex
	active   map[seriesKey]*activeSeries
	byDue    []*activeSeries             // the same, in the order they fall due
	bytes    int                         // of the active series
	overflow map[seriesKey]*activeSeries // those that did not fit, until they are written
	urgent   []*activeSeries             // to be written first, as a caller of Eventf waits
	ready    []*activeSeries             // to be written after those

	closed        bool
	warnedOfClose bool
	outage        bool  // the log does not answer, so Eventf does not wait for it
	failures      int   // counts the failures that affect every series
	failure       error // the last of those

	drops        int   // counts the times that occurrences were dropped
	flushedDrops int   // what that was when the last flush returned
	lost         error // the cause of the first drop since then, or else of the ones before
	unlogged     int64 // occurrences dropped for errNoMemory, which the writer has yet to log
}

// activeSeries is guarded by the coalescer's mu.
type activeSeries struct {
	// The count is of all occurrences since the series became active. A write
	// takes nothing out of it, so a failed write has nothing to put back.
	increment
	settled int64 // how many of them have been stored or dropped

	size    int
	due     time.Time
	eager   int   // how many more occurrences their callers wait for
	queued  bool  // it is in urgent or ready
	inDoubt bool  // it is in a write whose outcome is unknown
	refusal error // why its last write failed, if the cause concerns it alone
}

func (s *activeSeries) pending() int64 {
	return s.count - s.settled
}

// mark is the occurrences that a series had counted at some moment.
type mark struct {
	series *activeSeries
	count  int64
}

func newCoalescer(e *Events) *coalescer {
	return &coalescer{events: e, work: notify.NewSignal(), active: map[seriesKey]*activeSeries{}, overflow: map[seriesKey]*activeSeries{}}
}

// add counts inc. If it is among the first two of its series, or the series does
// not fit in memory, add also waits for the write, unless there is an outage.
func (c *coalescer) add(inc increment) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.refuseAfterClose(inc)
	}
	s := c.activate(inc)
	if s == nil {
		c.dropForMemory(inc.count)
		return nil
	}
	s.count, s.last = s.count+inc.count, later(s.last, inc.last)
	if s.eager == 0 && c.active[s.key] == s {
		return nil
	}
	s.eager = max(s.eager-1, 0)
	if c.outage {
		c.enqueue(s)
		return nil
	}
	s.queued, s.refusal = true, nil
	c.urgent = append(c.urgent, s)
	c.work.Raise()
	for count, failures := s.count, c.failures; s.settled < count && s.refusal == nil && c.failures == failures && !c.outage; {
		c.awaitProgress(nil)
	}
	return nil
}

// refuseAfterClose leaves only the first occurrence for its caller to drop and log.
// A logger that records Events would otherwise recurse for ever. The caller holds mu.
func (c *coalescer) refuseAfterClose(inc increment) error {
	if c.warnedOfClose {
		c.countDropped(inc.count, errRecorderClosed)
		return nil
	}
	c.warnedOfClose = true
	return errRecorderClosed
}

// activate returns the series of inc, or nil if there is no room to keep it and
// no way to write it. The caller holds mu.
func (c *coalescer) activate(inc increment) *activeSeries {
	const overhead = 1 << 10 // the structs themselves
	if s := c.active[inc.key]; s != nil {
		return s
	}
	if s := c.overflow[inc.key]; s != nil {
		return s
	}
	size := overhead + len(inc.key.key) + inc.event.Size()
	if c.bytes+size > maxActiveBytes && c.outage {
		c.advance(inc.last) // the writer, which otherwise frees the idle series, is stuck
	}
	fits := c.bytes+size <= maxActiveBytes
	if !fits && c.outage {
		return nil
	}
	s := &activeSeries{increment: increment{key: inc.key, event: inc.event.DeepCopy()}, eager: 2, size: size}
	if !fits {
		c.overflow[s.key] = s
		return s
	}
	c.active[s.key], c.bytes = s, c.bytes+size
	c.schedule(s, inc.last)
	return s
}

func (c *coalescer) schedule(s *activeSeries, now time.Time) {
	s.due = now.Add(c.events.config.FlushInterval)
	c.byDue = append(c.byDue, s)
}

// isDue reports whether a deadline, which was set so far ahead, has come. One that
// is now much further off is due too: the clock has been set back since.
func isDue(deadline time.Time, setAhead time.Duration, now time.Time) bool {
	const tolerance = time.Minute // now may have been read before the deadline was set
	left := deadline.Sub(now)
	return left <= 0 || left-setAhead > tolerance
}

// advance queues the series that are due, and ends the idle ones. The caller holds mu.
func (c *coalescer) advance(now time.Time) {
	for len(c.byDue) > 0 && isDue(c.byDue[0].due, c.events.config.FlushInterval, now) {
		s := c.byDue[0]
		c.byDue[0], c.byDue = nil, c.byDue[1:]
		if s.pending() == 0 {
			delete(c.active, s.key)
			c.bytes -= s.size
			continue
		}
		c.enqueue(s)
		c.schedule(s, now)
	}
}

// enqueue asks for a write of s. The caller holds mu.
func (c *coalescer) enqueue(s *activeSeries) {
	if !s.queued {
		s.queued, s.refusal = true, nil
		c.ready = append(c.ready, s)
	}
}

// pendingSeries yields those with occurrences to write. The caller holds mu.
func (c *coalescer) pendingSeries() iter.Seq[*activeSeries] {
	return func(yield func(*activeSeries) bool) {
		for _, s := range c.byDue {
			if s.pending() > 0 && !yield(s) {
				return
			}
		}
		for _, s := range c.overflow {
			if !yield(s) {
				return
			}
		}
	}
}

// awaitProgress gives up mu, which the caller holds, until the writer has news or done is closed.
func (c *coalescer) awaitProgress(done <-chan struct{}) {
	next := c.progress.Next()
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-next:
	case <-done:
	}
}

// flush waits until all that has been counted is stored, or until one write has
// failed for a cause that affects every series.
func (c *coalescer) flush(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var marks []mark
	for s := range c.pendingSeries() {
		c.enqueue(s)
		marks = append(marks, mark{s, s.count})
	}
	c.work.Raise()

	flushedDrops := c.flushedDrops // another flush may return meanwhile
	err := c.awaitMarks(ctx, marks)
	c.flushedDrops = c.drops
	if c.drops > flushedDrops {
		return errors.Join(c.lost, err)
	}
	return err
}

func (c *coalescer) awaitMarks(ctx context.Context, marks []mark) (refusal error) {
	for failures := c.failures; len(marks) > 0; {
		switch s := marks[0].series; {
		case s.settled >= marks[0].count:
			marks = marks[1:]
		case s.refusal != nil:
			refusal, marks = cmp.Or(refusal, s.refusal), marks[1:]
		case c.failures != failures:
			return c.failure
		case ctx.Err() != nil:
			return ctx.Err()
		default:
			c.awaitProgress(ctx.Done())
		}
	}
	return refusal
}

// drop counts and logs occurrences that will never be stored.
func (c *coalescer) drop(occurrences int64, reason string, cause error) {
	c.mu.Lock()
	c.countDropped(occurrences, cause)
	c.mu.Unlock()
	c.events.tasks.Reporter().Error("occurrences of an Event were dropped", cause, "count", occurrences, "reason", reason)
}

// dropForMemory leaves the logging to the writer, so that a storm makes few lines. The caller holds mu.
func (c *coalescer) dropForMemory(occurrences int64) {
	c.countDropped(occurrences, errNoMemory)
	c.unlogged += occurrences
}

func (c *coalescer) countDropped(occurrences int64, cause error) {
	if c.drops == c.flushedDrops {
		c.lost = fmt.Errorf("occurrences were dropped: %w", cause)
	}
	c.drops++
	c.events.dropped.Add(occurrences)
}

func (c *coalescer) isClosed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.closed
}
