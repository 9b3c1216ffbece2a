// Package cache is a watch cache: a bounded [Ring] of recent changes, which
// any number of readers follow, each with a [Cursor].
//
// The publisher never waits for a reader and keeps no queue for one. A cursor
// that has read everything is parked: it costs nothing until an entry touches
// its topic, and until then it counts as being at the head. A cursor that falls
// off the ring is told so, and can seek back on once its owner has read the gap
// from somewhere else.
//
// The package does no I/O. Its only goroutine is a brief one, to wake many cursors.
package cache

import (
	"fmt"
	"runtime"
	"slices"
	"sort"
	"sync"

	"github.com/logbook/logbook/rv"
)

// Entry is one change.
type Entry[T any] struct {
	Version rv.Version
	// Topics are the topics that the change touches, such as its namespace.
	// An entry with none touches them all.
	Topics []string
	// Size counts against [Limits.Bytes].
	Size  int
	Value T
}

func (e *Entry[T]) touches(topic string) bool {
	return topic == "" || len(e.Topics) == 0 || slices.Contains(e.Topics, topic)
}

// Limits bound a ring. Whatever they say, it holds its newest entry.
type Limits struct {
	Entries int
	Bytes   int
}

// Ring holds the newest entries, in order of version. Its memory grows on
// demand. It is safe for concurrent use.
type Ring[T any] struct {
	limits Limits

	// mu guards the rest, and the state of every cursor. No other lock is taken under it.
	mu sync.Mutex
	// slots is circular: count entries from first on, in ascending order of
	// version. They are exactly those published in (base, head].
	slots []Entry[T]
	first int
	count int
	bytes int // the sum of their sizes
	base  rv.Version
	head  rv.Version

	// No entry after a parked cursor's position touches its topic. Any other
	// open cursor has been signalled, or is in pendingWakeups.
	topics         map[string]*topic[T]
	pendingWakeups []*Cursor[T] // unparked, and yet to be signalled
	waking         bool         // wakeInBatches is running
}

// topic gathers the open cursors that follow one topic.
type topic[T any] struct {
	name    string
	cursors int
	parked  []*Cursor[T]
}

// NewRing returns an empty ring, for the changes after the given version.
func NewRing[T any](after rv.Version, limits Limits) *Ring[T] {
	return &Ring[T]{limits: limits, base: after, head: after, topics: map[string]*topic[T]{}}
}

// Publish adds entries, drops the oldest ones to make room, and wakes the
// cursors whose topics they touch. If versions do not ascend it adds none.
func (r *Ring[T]) Publish(entries ...Entry[T]) error {
	r.mu.Lock()
	defer r.mu.Unlock()

	newest := r.head
	for i := range entries {
		if entries[i].Version.Compare(newest) <= 0 {
			return fmt.Errorf("version %q is published after %q: versions must ascend", entries[i].Version, newest)
		}
		newest = entries[i].Version
	}
	for i := range entries {
		r.push(&entries[i])
		r.wakeTouched(&entries[i])
	}
	return nil
}

// Skip declares that the changes up to the given version will not be
// published. Every cursor before it falls off the ring.
func (r *Ring[T]) Skip(to rv.Version) {
	r.mu.Lock()
	defer r.mu.Unlock()

	if to.Compare(r.head) <= 0 {
		return
	}
	for _, t := range r.topics {
		r.wake(t, r.head)
	}
	r.reset(to)
}

// Clear drops every entry, and frees their memory. A cursor that had yet to
// read one falls off the ring.
func (r *Ring[T]) Clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reset(r.head)
}

// Trim drops the entries up to the given version, to free their memory. It makes no
// cursor fall off: while any has entries left to read, it does nothing.
func (r *Ring[T]) Trim(through rv.Version) {
	r.mu.Lock()
	defer r.mu.Unlock()

	if r.count == 0 || r.at(0).Version.Compare(through) > 0 {
		return
	}
	for _, t := range r.topics {
		if len(t.parked) < t.cursors {
			return
		}
	}
	for range r.firstAfter(through) {
		r.dropOldest()
	}
	if r.count == 0 {
		r.reset(r.head)
	}
}

func (r *Ring[T]) reset(after rv.Version) {
	r.slots, r.first, r.count, r.bytes = nil, 0, 0, 0
	r.base, r.head = after, after
}

// Base returns the oldest position from which a cursor can read.
func (r *Ring[T]) Base() rv.Version {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.base
}

func (r *Ring[T]) push(e *Entry[T]) {
	for r.count > 0 && (r.count >= r.limits.Entries || r.bytes+e.Size > r.limits.Bytes) {
		r.dropOldest()
	}
	if r.count == len(r.slots) {
		r.grow()
	}
	*r.at(r.count) = *e
	r.count++
	r.bytes += e.Size
	r.head = e.Version
}

func (r *Ring[T]) dropOldest() {
	oldest := r.at(0)
	r.base = oldest.Version
	r.bytes -= oldest.Size
	*oldest = Entry[T]{}
	r.first = (r.first + 1) % len(r.slots)
	r.count--
}

func (r *Ring[T]) grow() {
	const fewestSlots = 16
	slots := make([]Entry[T], max(1, min(r.limits.Entries, max(fewestSlots, 2*len(r.slots)))))
	n := copy(slots, r.slots[r.first:])
	copy(slots[n:], r.slots[:r.first])
	r.slots, r.first = slots, 0
}

// at returns the i-th oldest entry.
func (r *Ring[T]) at(i int) *Entry[T] {
	i += r.first
	if i >= len(r.slots) {
		i -= len(r.slots)
	}
	return &r.slots[i]
}

// firstAfter returns the i for which at(i) is the oldest entry newer than v.
func (r *Ring[T]) firstAfter(v rv.Version) int {
	return sort.Search(r.count, func(i int) bool { return r.at(i).Version.Compare(v) > 0 })
}

func (r *Ring[T]) wakeTouched(e *Entry[T]) {
	justBefore := rv.FromRevision(e.Version.Revision() - 1)
	if len(e.Topics) == 0 {
		for _, t := range r.topics {
			r.wake(t, justBefore)
		}
		return
	}
	r.wake(r.topics[""], justBefore)
	for _, name := range e.Topics {
		r.wake(r.topics[name], justBefore)
	}
}

// wake unparks the cursors of t, and moves them past the entries that did not touch t.
func (r *Ring[T]) wake(t *topic[T], untouchedThrough rv.Version) {
	if t == nil {
		return
	}
	for i, c := range t.parked {
		c.parkedAt = notParked
		c.advance(untouchedThrough)
		if i < wakeBatchSize && !r.waking {
			c.signal()
		} else {
			r.pendingWakeups = append(r.pendingWakeups, c)
		}
	}
	clear(t.parked)
	t.parked = t.parked[:0]
	if len(r.pendingWakeups) > 0 && !r.waking {
		r.waking = true
		go r.wakeInBatches()
	}
}

const wakeBatchSize = 16

// wakeInBatches signals the pending cursors a few at a time. If all were woken at once,
// the publisher would wait behind them for a core, and each would wake to read just one
// entry. This way the publisher goes on, and the later cursors read several entries at once.
func (r *Ring[T]) wakeInBatches() {
	for more := true; more; runtime.Gosched() {
		r.mu.Lock()
		batch := r.pendingWakeups[:min(len(r.pendingWakeups), wakeBatchSize)]
		r.pendingWakeups, more = r.pendingWakeups[len(batch):], len(batch) > 0
		r.waking = more
		r.mu.Unlock()

		for _, c := range batch {
			c.signal()
		}
		clear(batch)
	}
}
