package engine

import (
	"context"
	"slices"

	"github.com/logbook/logbook/cache"
	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/record"
)

// A stalled feed keeps the history that it last read. Once all feeds together
// hold the budget, each reads only a few revisions at a time.
const (
	historyBudget  = 64 << 20
	revsOverBudget = 4
)

// Feed is the changes in a scope, in order, with no gap or repeat. It reads
// them from a ring, and from the log whenever it has fallen off the ring.
//
// One goroutine waits on Ready, calls Read, and repeats.
type Feed struct {
	engine *Engine
	scope  Scope
	whole  bool // scope has all that is on the ring
	ring   *cache.Ring[Change]
	cursor *cache.Cursor[Change]
	// horizon returns a revision through which ring has been given every change.
	horizon func() int64
	buffer  []Change
	holds   int64 // its part of engine.feedsHold
}

// Follow returns the feed of the changes in scope after the given revision.
func (r *Resource) Follow(scope Scope, after int64) *Feed {
	return r.newFeed(scope, r.ring, r.topicFor(scope), after, r.engine.published.Load)
}

func (r *Resource) newFeed(scope Scope, ring *cache.Ring[Change], topic string, after int64, horizon func() int64) *Feed {
	const batchSize = 32
	return &Feed{
		engine:  r.engine,
		scope:   scope,
		whole:   scope == Scope{Key: r.prefix},
		ring:    ring,
		cursor:  ring.Follow(topic, rv.FromRevision(after)),
		horizon: horizon,
		buffer:  make([]Change, batchSize),
	}
}

// Ready receives when a call of Read is due.
func (f *Feed) Ready() <-chan struct{} {
	return f.cursor.Ready()
}

// Read returns the next changes, perhaps none, which are valid until the next
// call. It fails with a 410 if it needs history that has been compacted.
func (f *Feed) Read(ctx context.Context) ([]Change, error) {
	f.hold(0)
	n, err := f.cursor.Read(f.buffer)
	if err != nil {
		return f.readHistory(ctx)
	}
	if clear(f.buffer[n:]); f.whole {
		return f.buffer[:n], nil
	}
	return slices.DeleteFunc(f.buffer[:n], func(c Change) bool { return !f.scope.Contains(c.Key) }), nil
}

func (f *Feed) readHistory(ctx context.Context) ([]Change, error) {
	f.engine.ringMisses.Add(1)
	position, _ := f.cursor.Position()
	through := f.ring.Base().Revision()
	// Until it is known, count on a page of records and a page of those they replaced.
	if f.hold(2 * record.PageBytes); f.engine.feedsHold.Load() > historyBudget {
		through = min(through, position.Revision()+revsOverBudget)
	}
	changes, through, err := f.engine.history(ctx, f.scope, position.Revision(), through)
	size := 0
	for _, c := range changes {
		size += c.entry(nil).Size
	}
	if f.hold(int64(size)); err != nil {
		return nil, err
	}
	f.cursor.Seek(rv.FromRevision(through))
	return changes, nil
}

func (f *Feed) hold(bytes int64) {
	if bytes != f.holds {
		f.engine.feedsHold.Add(bytes - f.holds)
		f.holds = bytes
	}
}

// Progress returns a revision through which Read has returned every change.
func (f *Feed) Progress() int64 {
	// The order matters: a change at or below a horizon read first would
	// already have taken the cursor from the head.
	horizon := f.horizon()
	position, atHead := f.cursor.Position()
	if atHead {
		return max(horizon, position.Revision())
	}
	return position.Revision()
}

// Close releases the feed.
func (f *Feed) Close() {
	f.hold(0)
	f.cursor.Close()
}
