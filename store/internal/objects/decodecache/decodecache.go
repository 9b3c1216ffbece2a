// Package decodecache keeps decoded objects, within a budget, so that a version
// of an object is decoded once for all who read it.
//
// An entry hangs off its record, so finding one takes no lock and no lookup. Entries are in one of two sets:
//
//   - resident ones are of live records, and stay until the record is replaced or room is needed (resident.go);
//   - recent ones are what watchers need for a moment, such as replaced versions (recent.go).
package decodecache

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/base/record"
)

// Purpose says why an object is loaded, which decides what may be evicted for it.
type Purpose int

const (
	// ForRead evicts only what has been unused for longer, so a scan cannot flush the cache.
	ForRead Purpose = iota
	// ForChange evicts anything, as many watchers are about to want the object.
	ForChange
)

// Cache is safe for concurrent use.
type Cache struct {
	limit      int64
	liveRecord func(key string) *record.Record
	// misses is the cache's clock. Only differences matter, so it may wrap round.
	misses atomic.Uint32

	// mu guards the rest, and every change to a record's list of entries. The engine
	// calls Replaced with its own lock held, so liveRecord is never called under mu.
	mu        sync.Mutex
	residents residents
	recents   recents
	loads     map[entryID]*load
	owners    map[Decoding]*Owner
}

// load is a decoding under way, for which others wait.
type load struct {
	done   chan struct{}  // made by the first who waits
	object runtime.Object // nil if it failed
}

// New returns an empty cache. liveRecord returns the current record of a key, or nil.
func New(limit int64, liveRecord func(key string) *record.Record) *Cache {
	return &Cache{
		limit: limit, liveRecord: liveRecord,
		recents: recents{byID: map[entryID]*Entry{}}, loads: map[entryID]*load{}, owners: map[Decoding]*Owner{},
	}
}

// Get returns the entry of r under key, or nil.
func (c *Cache) Get(r *record.Record, key Key) *Entry {
	e := entryOf(r, key)
	if e == nil {
		return nil
	}
	if now := c.misses.Load(); e.lastUsed.Load() != now {
		e.lastUsed.Store(now)
	}
	return e
}

// Load returns the object of r under key. If it is not kept, build makes it, once for
// all who ask meanwhile. Unless private is true, the object is shared and nobody may alter it.
func (c *Cache) Load(
	ctx context.Context, r *record.Record, key Key, purpose Purpose, build func() (runtime.Object, error),
) (_ runtime.Object, private bool, err error) {
	if e := c.Get(r, key); e != nil {
		return e.object, false, nil
	}
	if purpose == ForChange { // a change that was read from the log is a copy, and entries hang off the original
		if live := c.liveRecord(r.Key); live.Revision() == r.Rev {
			r = live
		}
	}
	id := entryID{key, r.Rev}
	claim := claim{forced: purpose == ForChange, lastWanted: r.LastMiss.Swap(c.misses.Add(1))}
	obj, other, own := c.begin(r, id, claim)
	switch {
	case obj != nil:
		return obj, false, nil
	case own != nil:
		obj, err = c.buildAndKeep(r, id, claim, own, build)
		return obj, false, err
	case other != nil:
		select {
		case <-other.done:
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
		if other.object != nil {
			return other.object, false, nil
		}
		// The error may be the other caller's own, such as the end of its request. So each who
		// waited tries for itself, and not in turn, or the last would wait out every time-out.
	}
	obj, err = build()
	return obj, true, err
}

// begin returns the kept object, or another's load to wait for, or the caller's own
// load to finish. It returns none of them for an object that is not worth keeping.
func (c *Cache) begin(r *record.Record, id entryID, claim claim) (_ runtime.Object, other, own *load) {
	c.mu.Lock()
	defer c.mu.Unlock()

	if e := entryOf(r, id.Key); e != nil {
		return e.object, nil, nil
	}
	if e := c.recents.byID[id]; e != nil {
		return e.object, nil, nil
	}
	if other = c.loads[id]; other != nil {
		if other.done == nil {
			other.done = make(chan struct{})
		}
		return nil, other, nil
	}
	if !c.mayAdmit(claim) {
		return nil, nil, nil
	}
	own = &load{}
	c.loads[id] = own
	return nil, nil, own
}

func (c *Cache) buildAndKeep(r *record.Record, id entryID, claim claim, own *load, build func() (runtime.Object, error)) (runtime.Object, error) {
	var e *Entry
	defer func() { c.finish(id, own, e, claim) }() // after a panic too, or others would wait for ever

	obj, err := build()
	if err != nil {
		return nil, err
	}
	e = newEntry(r, id.Key, obj)
	return obj, nil
}

// finish ends a load, and keeps its entry if it has one that fits.
func (c *Cache) finish(id entryID, own *load, e *Entry, claim claim) {
	c.mu.Lock()
	delete(c.loads, id)
	kept := e != nil && !id.Owner.released && c.makeRoom(e.size.Load(), claim)
	if e != nil {
		own.object = e.object
	}
	if own.done != nil {
		close(own.done)
	}
	if kept {
		c.add(e)
	}
	c.mu.Unlock()

	// If the record is replaced after this check, Replaced finds the entry.
	if kept && e.isPlain() && c.liveRecord(e.record.Key) != e.record {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.retire(e, claim.forced || c.recentsHaveRoom(e))
	}
}

func (c *Cache) add(e *Entry) {
	e.lastUsed.Store(c.misses.Load())
	e.attach()
	if e.isPlain() {
		c.residents.add(e)
	} else {
		c.addRecent(e)
	}
}

// Replaced says that r is no longer live. Its objects are dropped, unless a watcher may still want them.
func (c *Cache) Replaced(r *record.Record) {
	if firstEntry(r) == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for e := firstEntry(r); e != nil; e = e.next.Load() {
		c.retire(e, e.key.Owner.IsWatched())
	}
}

// retire takes e out of the residents, if it is among them.
func (c *Cache) retire(e *Entry, keepAsRecent bool) {
	if !e.isResident() {
		return
	}
	c.residents.remove(e)
	if keepAsRecent {
		c.addRecent(e)
	} else {
		e.detach()
	}
}

// Bytes returns the size of what is kept.
func (c *Cache) Bytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes()
}

func (c *Cache) bytes() int64 {
	return c.residents.bytes + c.recents.bytes
}
