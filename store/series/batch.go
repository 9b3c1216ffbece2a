package series

import (
	"cmp"
	"slices"
	"time"
)

// This is the writer's side of the coalescer: it takes a batch, and says what became of it.

// batchItem is what a series had pending when the batch was taken.
type batchItem struct {
	increment
	series *activeSeries
}

// queueDue queues the series that are due.
func (c *coalescer) queueDue(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance(now)
}

// queueAll queues every series with occurrences to write.
func (c *coalescer) queueAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for s := range c.pendingSeries() {
		c.enqueue(s)
	}
}

// nextDue returns the zero time if no series is active.
func (c *coalescer) nextDue() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.byDue) == 0 {
		return time.Time{}
	}
	return c.byDue[0].due
}

func (c *coalescer) hasQueued() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.urgent)+len(c.ready) > 0
}

// takeBatch returns the next series to write, each once. All of the batch before must have a known outcome.
func (c *coalescer) takeBatch() (batch []batchItem) {
	c.mu.Lock()
	defer c.mu.Unlock()
	bytes := 0
	for _, queue := range []*[]*activeSeries{&c.urgent, &c.ready} {
		for len(*queue) > 0 && len(batch) < batchEvents && bytes < batchBytes {
			s := (*queue)[0]
			(*queue)[0], *queue = nil, (*queue)[1:]
			if s.queued && s.pending() > 0 { // it may stand in both queues, or twice in urgent
				batch, bytes = append(batch, s.batchItem()), bytes+s.size
			}
			s.queued = false
		}
	}
	return batch
}

// markStored settles a batch. totals, if known, is the count that each of its Events now has.
func (c *coalescer) markStored(batch []batchItem, totals []int64) {
	defer c.progress.Notify()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outage = false
	for _, item := range batch {
		c.settle(item.series, item.count)
	}
	for i, total := range totals {
		if total > 1 { // its first two occurrences are stored, perhaps by an earlier process
			batch[i].series.eager = 0
		}
	}
}

// markDropped settles occurrences that cannot be stored.
func (c *coalescer) markDropped(item batchItem, cause error) {
	c.drop(item.count, item.event.Reason, cause)
	defer c.progress.Notify()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settle(item.series, item.count)
}

func (c *coalescer) settle(s *activeSeries, occurrences int64) {
	s.settled += occurrences
	if s.pending() == 0 && c.overflow[s.key] == s {
		delete(c.overflow, s.key)
	}
}

func (c *coalescer) markInDoubt(batch []batchItem, inDoubt bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, item := range batch {
		item.series.inDoubt = inDoubt
	}
}

// markRefused releases those who wait for one series. Its occurrences stay pending, if they fit in memory.
func (c *coalescer) markRefused(s *activeSeries, cause error) {
	defer c.progress.Notify()
	c.mu.Lock()
	defer c.mu.Unlock()
	s.refusal = cause
	if c.overflow[s.key] == s {
		c.dropOverflow(s)
	}
}

// markFailed releases all who wait, and empties the queues. Whatever fits in memory stays pending.
func (c *coalescer) markFailed(cause error) {
	defer c.progress.Notify()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures, c.failure, c.outage = c.failures+1, cause, isOutage(cause)
	for _, s := range slices.Concat(c.urgent, c.ready) {
		s.queued = false
	}
	c.urgent, c.ready = nil, nil
	for _, s := range c.overflow {
		if !s.inDoubt {
			c.dropOverflow(s)
		}
	}
}

func (c *coalescer) dropOverflow(s *activeSeries) {
	c.dropForMemory(s.pending())
	c.settle(s, s.pending())
}

// setOutage reports whether that is a change.
func (c *coalescer) setOutage(outage bool) (changed bool) {
	defer c.progress.Notify()
	c.mu.Lock()
	defer c.mu.Unlock()
	changed, c.outage = c.outage != outage, outage
	return changed
}

func (c *coalescer) takeUnlogged() (occurrences int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	occurrences, c.unlogged = c.unlogged, 0
	return occurrences
}

// close makes add fail from now on.
func (c *coalescer) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
}

// dropPending gives up on all that is not stored. The coalescer must be closed.
func (c *coalescer) dropPending(cause error) {
	var left []batchItem
	var causes []error
	c.mu.Lock()
	for s := range c.pendingSeries() {
		left, causes = append(left, s.batchItem()), append(causes, cmp.Or(s.refusal, cause))
	}
	c.mu.Unlock()
	for i, item := range left {
		c.markDropped(item, causes[i])
	}
}

func (s *activeSeries) batchItem() batchItem {
	return batchItem{increment{s.key, s.event, s.pending(), s.last}, s}
}
