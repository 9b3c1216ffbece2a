package series

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/txsize"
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
	increment // its count is what is waiting
	due       time.Time
	eager     int // how many more occurrences are written at once
	size      int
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
func (c *coalescer) add(inc increment) {
	s, counted := c.count(inc)
	if counted {
		return
	}
	repeated, err := false, errRecorderClosed
	if !c.isClosed() {
		repeated, err = c.events.applyIncrements(context.Background(), inc)
	}
	if err != nil {
		c.failed(inc, err)
	}
	if s != nil && repeated {
		c.mu.Lock()
		s.eager = 0
		c.mu.Unlock()
	}
}

// count counts inc in memory, unless the caller must write it now.
func (c *coalescer) count(inc increment) (_ *activeSeries, counted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()

	s := c.activate(inc)
	switch {
	case s == nil:
		return nil, false
	case s.eager > 0:
		s.eager--
		return s, false
	}
	s.count, s.last = s.count+inc.count, later(s.last, inc.last)
	return s, true
}

// activate returns the active series of inc, or nil if it cannot have one. The caller holds mu.
func (c *coalescer) activate(inc increment) *activeSeries {
	const overhead = 1 << 10 // the structs themselves
	if c.closed {
		return nil
	}
	if s := c.active[inc.key]; s != nil {
		return s
	}
	size := overhead + len(inc.key.key) + inc.event.Size()
	if c.bytes+size > maxActiveBytes {
		return nil
	}
	s := &activeSeries{increment: increment{key: inc.key, event: inc.event.DeepCopy()}, eager: 2, size: size}
	c.active[inc.key], c.bytes = s, c.bytes+size
	c.schedule(s, inc.last)
	return s
}

func (c *coalescer) schedule(s *activeSeries, now time.Time) {
	s.due = now.Add(c.events.config.FlushInterval)
	c.queue = append(c.queue, s)
	if len(c.queue) == 1 {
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

// writeNow stores inc, and leaves any failure to the caller.
func (c *coalescer) writeNow(ctx context.Context, inc increment) error {
	if c.isClosed() {
		return errRecorderClosed
	}
	_, err := c.events.applyIncrements(ctx, inc)
	return err
}

// failed keeps inc for the next write if the cause may pass, and otherwise drops it.
func (c *coalescer) failed(inc increment, cause error) {
	if transient := errors.Is(cause, store.ErrFull) || apierrors.IsTooManyRequests(cause); !transient || !c.keep(inc) {
		c.drop(inc.count, inc.event.Reason, cause)
	}
}

func (c *coalescer) drop(occurrences int64, reason string, cause error) {
	c.mu.Lock()
	c.lost = cmp.Or(c.lost, fmt.Errorf("occurrences were dropped: %w", cause))
	c.mu.Unlock()
	c.events.dropped.Add(occurrences)
	c.events.tasks.Reporter().Error("occurrences of an Event were dropped", cause, "count", occurrences, "reason", reason)
}

func (c *coalescer) keep(inc increment) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.activate(inc)
	if s != nil {
		s.count, s.last = s.count+inc.count, later(s.last, inc.last)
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
func (c *coalescer) takeDue() (increments []increment) {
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
		increments, s.count = append(increments, s.increment), 0
		c.schedule(s, now)
	}
	return increments
}

func (c *coalescer) takeAll() (increments []increment) {
	c.mu.Lock()
	defer c.mu.Unlock()

	for _, s := range c.queue {
		if s.count > 0 {
			increments, s.count = append(increments, s.increment), 0
		}
	}
	return increments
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
func (c *coalescer) write(ctx context.Context, take func() []increment) (err error) {
	select {
	case c.writing <- struct{}{}:
		defer func() { <-c.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	job := txsize.Job[increment]{
		Max: batchEvents,
		Commit: func(ctx context.Context, batch []increment) (int, error) {
			_, err := c.events.applyIncrements(ctx, batch...)
			return len(batch), err
		},
		// One bad series must not take the others with it.
		IsItemError: func(err error) bool { return !errors.Is(err, store.ErrUnknownOutcome) },
		Skip: func(_ context.Context, inc increment, cause error) error {
			c.failed(inc, cause)
			err = cmp.Or(err, cause)
			return nil
		},
	}
	left, cause := job.Run(context.Background(), take())
	for _, inc := range left {
		c.failed(inc, cause)
	}
	return cmp.Or(err, cause)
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
