package series

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store"
)

// maxActiveBytes bounds a coalescer's memory. A series that does not fit is
// written at each occurrence, which is slower and loses nothing.
const maxActiveBytes = 32 << 20

var errRecorderClosed = errors.New("the recorder is closed")

// coalescer turns many occurrences into few writes.
//
// A series is active from an occurrence until it has gone a whole interval
// without one. Each active series falls due once an interval, and what it has
// counted by then is written.
type coalescer struct {
	events  *Events
	stop    context.CancelFunc
	stopped chan struct{}
	begun   chan struct{} // signals that the queue is no longer empty
	writing chan struct{} // holds a token while counts are between memory and the store

	mu     sync.Mutex
	active map[seriesKey]*activeSeries
	queue  []*activeSeries // the same, in the order they fall due
	bytes  int
	closed bool
	lost   error // why counts were first dropped, since the last flush
}

type activeSeries struct {
	tally // its count is what is waiting
	due   time.Time
	eager int // how many more occurrences are written at once
	size  int
}

func startCoalescer(e *Events) (c *coalescer, err error) {
	if err := e.tasks.CheckWritable(context.Background()); err != nil {
		return nil, err
	}
	c = &coalescer{
		events:  e,
		stopped: make(chan struct{}),
		begun:   make(chan struct{}, 1),
		writing: make(chan struct{}, 1),
		active:  map[seriesKey]*activeSeries{},
	}
	c.stop, err = e.tasks.Go(context.Background(), c.run)
	return c, err
}

// add takes one occurrence.
func (c *coalescer) add(t tally) {
	s, counted := c.count(t)
	if counted {
		return
	}
	repeated, err := false, errRecorderClosed
	if !c.isClosed() {
		repeated, err = c.events.addTallies(context.Background(), t)
	}
	if err != nil {
		c.failed(t, err)
	}
	if s != nil && repeated {
		c.mu.Lock()
		s.eager = 0
		c.mu.Unlock()
	}
}

// count counts t in memory, unless the caller must write it now.
func (c *coalescer) count(t tally) (_ *activeSeries, counted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()

	s := c.activate(t)
	switch {
	case s == nil:
		return nil, false
	case s.eager > 0:
		s.eager--
		return s, false
	}
	s.count, s.last = s.count+t.count, later(s.last, t.last)
	return s, true
}

// activate returns the active series of t, or nil if it cannot have one. The caller holds mu.
func (c *coalescer) activate(t tally) *activeSeries {
	const overhead = 1 << 10 // the structs themselves
	if c.closed {
		return nil
	}
	if s := c.active[t.key]; s != nil {
		return s
	}
	size := overhead + len(t.key.key) + t.event.Size()
	if c.bytes+size > maxActiveBytes {
		return nil
	}
	s := &activeSeries{tally: tally{key: t.key, event: t.event.DeepCopy()}, eager: 2, size: size}
	c.active[t.key], c.bytes = s, c.bytes+size
	c.schedule(s, t.last)
	return s
}

func (c *coalescer) schedule(s *activeSeries, now time.Time) {
	s.due = now.Add(c.events.config.FlushInterval)
	if c.queue = append(c.queue, s); len(c.queue) == 1 {
		select {
		case c.begun <- struct{}{}:
		default:
		}
	}
}

func (c *coalescer) isClosed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.closed
}

// writeNow stores t, and leaves any failure to the caller.
func (c *coalescer) writeNow(ctx context.Context, t tally) error {
	if c.isClosed() {
		return errRecorderClosed
	}
	_, err := c.events.addTallies(ctx, t)
	return err
}

// failed keeps t for the next write if the cause may pass, and otherwise drops it.
func (c *coalescer) failed(t tally, cause error) {
	if mayPass := errors.Is(cause, store.ErrFull) || apierrors.IsTooManyRequests(cause); !mayPass || !c.keep(t) {
		c.drop(t.count, t.event.Reason, cause)
	}
}

func (c *coalescer) drop(occurrences int64, reason string, cause error) {
	c.mu.Lock()
	c.lost = cmp.Or(c.lost, fmt.Errorf("occurrences were dropped: %w", cause))
	c.mu.Unlock()
	c.events.dropped.Add(occurrences)
	c.events.tasks.Reporter().Error("occurrences of an Event were dropped", cause, "count", occurrences, "reason", reason)
}

func (c *coalescer) keep(t tally) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.activate(t)
	if s != nil {
		s.count, s.last = s.count+t.count, later(s.last, t.last)
	}
	return s != nil
}

func (c *coalescer) run(ctx context.Context) {
	defer close(c.stopped)
	for {
		select {
		case <-ctx.Done():
			c.refuseMore()
			_ = c.write(context.Background(), c.takeAll) // if the DB was closed first, this counts what is lost
			return
		case <-c.begun:
		case <-c.nextDue():
			_ = c.write(context.Background(), c.takeDue) // each failure is kept or logged
		}
	}
}

func (c *coalescer) nextDue() <-chan time.Time {
	c.mu.Lock()
	if len(c.queue) == 0 {
		c.mu.Unlock()
		return nil
	}
	due := c.queue[0].due
	c.mu.Unlock()
	return c.events.tasks.At(due)
}

// takeDue takes the counts of the series that are due, and ends the idle ones.
func (c *coalescer) takeDue() (tallies []tally) {
	now := c.events.tasks.Now()
	c.mu.Lock()
	defer c.mu.Unlock()

	for len(c.queue) > 0 && !c.queue[0].due.After(now) {
		s := c.queue[0]
		c.queue[0], c.queue = nil, c.queue[1:]
		if s.count == 0 {
			delete(c.active, s.key)
			c.bytes -= s.size
			continue
		}
		tallies, s.count = append(tallies, s.tally), 0
		c.schedule(s, now)
	}
	return tallies
}

func (c *coalescer) takeAll() (tallies []tally) {
	c.mu.Lock()
	defer c.mu.Unlock()

	for _, s := range c.queue {
		if s.count > 0 {
			tallies, s.count = append(tallies, s.tally), 0
		}
	}
	return tallies
}

func (c *coalescer) flush(ctx context.Context) error {
	err := c.write(ctx, c.takeAll)
	c.mu.Lock()
	defer c.mu.Unlock()
	err, c.lost = cmp.Or(c.lost, err), nil
	return err
}

// write stores what take gives it, and returns the first failure. ctx bounds only
// the wait for its turn: to give up halfway would leave the counts in doubt.
func (c *coalescer) write(ctx context.Context, take func() []tally) (err error) {
	select {
	case c.writing <- struct{}{}:
		defer func() { <-c.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for batch := range slices.Chunk(take(), batchEvents) {
		err = cmp.Or(err, c.writeBatch(batch))
	}
	return err
}

func (c *coalescer) writeBatch(batch []tally) error {
	_, err := c.events.addTallies(context.Background(), batch...)
	if err == nil {
		return nil
	}
	if len(batch) == 1 || errors.Is(err, store.ErrUnknownOutcome) {
		for _, t := range batch {
			c.failed(t, err)
		}
		return err
	}
	// One bad series must not take the others with it.
	return cmp.Or(c.writeBatch(batch[:len(batch)/2]), c.writeBatch(batch[len(batch)/2:]))
}

func (c *coalescer) refuseMore() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
}

func (c *coalescer) close() error {
	c.refuseMore()
	err := c.flush(context.Background())
	c.stop()
	<-c.stopped
	return err
}
