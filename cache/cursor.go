package cache

import (
	"errors"

	"github.com/logbook/logbook/rv"
)

// ErrBehind says that the ring has dropped entries that a cursor had yet to
// read. Get those up to [Ring.Base] elsewhere, then call [Cursor.Seek].
var ErrBehind = errors.New("the cursor has fallen off the ring")

const (
	notParked = -1
	// scanLimit keeps a read on a rare topic from holding up the publisher.
	scanLimit = 1024
	// readBytes keeps a reader that stalls from holding on to much that the ring has dropped.
	readBytes = 1 << 20
)

// Cursor is one reader's place in a ring. The reader waits on [Cursor.Ready],
// calls [Cursor.Read], and repeats.
type Cursor[T any] struct {
	ring  *Ring[T]
	topic *topic[T] // what it follows, such as one namespace
	ready chan struct{}

	// Guarded by ring.mu. A cursor that has read everything is parked on its topic.
	// It then costs a publisher nothing, until an entry of that topic wakes it.
	position rv.Version
	parkedAt int // the index in topic.parked, or notParked
	closed   bool
}

// Follow returns a cursor on the entries after the given version that touch
// the named topic. The empty name follows all entries. Close it when done.
func (r *Ring[T]) Follow(name string, after rv.Version) *Cursor[T] {
	r.mu.Lock()
	defer r.mu.Unlock()

	t := r.topics[name]
	if t == nil {
		t = &topic[T]{name: name}
		r.topics[name] = t
	}
	t.cursors++
	c := &Cursor[T]{ring: r, topic: t, ready: make(chan struct{}, 1), position: after, parkedAt: notParked}
	c.parkOrSignal()
	return c
}

// Ready receives when a call of Read is due.
func (c *Cursor[T]) Ready() <-chan struct{} {
	return c.ready
}

// Read copies the next values into buf and returns their number, which may be
// zero. It stops early once their sizes reach 1 MiB, and never blocks.
// Its only error is [ErrBehind].
func (c *Cursor[T]) Read(buf []T) (int, error) {
	r := c.ring
	r.mu.Lock()
	defer r.mu.Unlock()

	if c.closed || c.parkedAt != notParked {
		return 0, nil
	}
	if c.position.Compare(r.base) < 0 {
		return 0, ErrBehind
	}
	n, bytes := 0, 0
	start := r.firstAfter(c.position)
	for i := start; i < min(r.count, start+scanLimit) && n < len(buf) && bytes < readBytes; i++ {
		e := r.at(i)
		if e.touches(c.topic.name) {
			buf[n] = e.Value
			n++
			bytes += e.Size
		}
		c.position = e.Version
	}
	c.parkOrSignal()
	return n, nil
}

// Position returns the version through which Read has returned all the
// cursor's entries, and whether the ring holds no more for it.
func (c *Cursor[T]) Position() (through rv.Version, atHead bool) {
	c.ring.mu.Lock()
	defer c.ring.mu.Unlock()

	atHead = c.parkedAt != notParked
	if atHead {
		c.advance(c.ring.head)
	}
	return c.position, atHead
}

// Seek moves the cursor forward, past the entries up to the given version.
func (c *Cursor[T]) Seek(to rv.Version) {
	c.ring.mu.Lock()
	defer c.ring.mu.Unlock()

	c.advance(to)
	if !c.closed && c.parkedAt == notParked {
		c.parkOrSignal()
	}
}

// Close releases the cursor. Afterwards Read returns nothing.
func (c *Cursor[T]) Close() {
	c.ring.mu.Lock()
	defer c.ring.mu.Unlock()

	if c.closed {
		return
	}
	c.closed = true
	t := c.topic
	if c.parkedAt != notParked {
		last := len(t.parked) - 1
		t.parked[c.parkedAt] = t.parked[last]
		t.parked[c.parkedAt].parkedAt = c.parkedAt
		t.parked[last] = nil
		t.parked = t.parked[:last]
		c.parkedAt = notParked
	}
	t.cursors--
	if t.cursors == 0 {
		delete(c.ring.topics, t.name)
	}
}

func (c *Cursor[T]) advance(to rv.Version) {
	if to.Compare(c.position) > 0 {
		c.position = to
	}
}

func (c *Cursor[T]) parkOrSignal() {
	if c.position.Compare(c.ring.head) < 0 {
		c.signal()
		return
	}
	c.parkedAt = len(c.topic.parked)
	c.topic.parked = append(c.topic.parked, c)
}

func (c *Cursor[T]) signal() {
	select {
	case c.ready <- struct{}{}:
	default:
	}
}
