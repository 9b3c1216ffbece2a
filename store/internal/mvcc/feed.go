package mvcc

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/logbook/logbook/cache"
	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/base/record"
)

// A stalled feed pins (keeps in memory) the history that it last read. Once all feeds together
// pin this much, each reads only a few revisions at a time.
const (
	maxPinnedBytes           = 64 << 20
	revsPerReadWhenOverLimit = 4
)

// Feed is the changes in a scope, in order, with no gap or repeat. It reads
// them from a ring, and from the log whenever it has fallen off the ring.
//
// One goroutine waits on Ready, calls Read, and repeats. The cursor's position says
// how far the feed has come: every change in scope up to it has been returned, once.
// A feed holds no lock between calls, so it never delays a commit.
type Feed struct {
	engine     *Engine
	resource   *Resource
	scope      Scope
	unfiltered bool // everything on the ring is in scope
	ring       *cache.Ring[Change]
	cursor     *cache.Cursor[Change]
	// publishedThrough returns a revision through which ring has been given every change.
	publishedThrough func() int64
	buffer           []Change
	pinned           int64 // its part of engine.pinnedBytes
	// busySince is the commit time of the first change of the latest Read, or 0 once the
	// reader has dealt with everything. Other goroutines read it: see measurements.go.
	busySince atomic.Int64
}

// Follow returns the feed of the changes in scope after the given revision.
func (r *Resource) Follow(scope Scope, after int64) *Feed {
	return r.newFeed(scope, r.ring, r.topicFor(scope), after, r.engine.published.Load)
}

func (r *Resource) newFeed(scope Scope, ring *cache.Ring[Change], topic string, after int64, publishedThrough func() int64) *Feed {
	const batchSize = 32
	f := &Feed{
		engine:           r.engine,
		resource:         r,
		scope:            scope,
		unfiltered:       scope == Scope{Key: r.prefix},
		ring:             ring,
		cursor:           ring.Follow(topic, rv.FromRevision(after)),
		publishedThrough: publishedThrough,
		buffer:           make([]Change, batchSize),
	}
	r.feeds.add(f)
	return f
}

// Ready receives when a call of Read is due. Call it anew for each wait,
// as that tells the feed that the changes read so far have been dealt with.
func (f *Feed) Ready() <-chan struct{} {
	ready := f.cursor.Ready()
	if len(ready) == 0 {
		f.busySince.Store(0)
	}
	return ready
}

// Read returns the next changes, perhaps none, which are valid until the next
// call. It fails with a 410 if it needs history that has been compacted.
func (f *Feed) Read(ctx context.Context) ([]Change, error) {
	changes, err := f.read(ctx)
	if len(changes) > 0 {
		f.busySince.Store(changes[0].Time)
	}
	return changes, err
}

func (f *Feed) read(ctx context.Context) ([]Change, error) {
	f.setPinned(0)
	n, err := f.cursor.Read(f.buffer)
	if err != nil { // the cursor has fallen off the ring
		return f.readHistory(ctx)
	}
	clear(f.buffer[n:])
	if f.unfiltered {
		return f.buffer[:n], nil
	}
	return slices.DeleteFunc(f.buffer[:n], func(c Change) bool { return !f.scope.Contains(c.Key) }), nil
}

func (f *Feed) readHistory(ctx context.Context) ([]Change, error) {
	f.engine.ringMisses.Add(1)
	position, _ := f.cursor.Position()
	through := f.ring.Base().Revision() // the ring has all that came after
	// Reserve the most that the read can return: a page of records, and a page of those they replaced.
	f.setPinned(2 * record.PageBytes)
	if f.engine.pinnedBytes.Load() > maxPinnedBytes {
		through = min(through, position.Revision()+revsPerReadWhenOverLimit)
	}
	changes, through, err := f.engine.history(ctx, f.scope, position.Revision(), through)
	size := 0
	for _, c := range changes {
		size += c.ringEntry(nil).Size
	}
	f.setPinned(int64(size))
	if err != nil {
		return nil, err
	}
	f.cursor.Seek(rv.FromRevision(through))
	return changes, nil
}

func (f *Feed) setPinned(bytes int64) {
	if bytes != f.pinned {
		f.engine.pinnedBytes.Add(bytes - f.pinned)
		f.pinned = bytes
	}
}

// Progress returns a revision through which Read has returned every change.
func (f *Feed) Progress() int64 {
	// The order matters. Every change up to published is on the ring before the cursor
	// is looked at, so if the cursor is still at the head, none of them is unread.
	published := f.publishedThrough()
	position, atHead := f.cursor.Position()
	if atHead {
		return max(published, position.Revision())
	}
	return position.Revision()
}

// Close releases the feed.
func (f *Feed) Close() {
	f.setPinned(0)
	f.cursor.Close()
	f.resource.feeds.remove(f)
}
