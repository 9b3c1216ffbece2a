// Package decodecache keeps decoded objects, within a budget, so that a version
// of an object is decoded once for all who read it.
package decodecache

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/base/record"
)

// Key names an entry, among those of one record.
type Key struct {
	Owner *Owner
	// ShownRev is the version that the object shows. It is not the record's in the event of a deletion.
	ShownRev int64
	// Wrapped says that the entry is the result of a watch's Wrap function, which is kept only while it is recent.
	Wrapped bool
}

type entryID struct {
	Key
	rev int64 // of the record
}

// entry is a decoded object. Its record's Decoded field may point to it, which
// spares a list or a watcher the lock and the lookup.
type entry struct {
	id     entryID
	object runtime.Object
	record *record.Record
	size   int64
}

// Cache is safe for concurrent use.
//
// Each insertion looks at a few entries at random. It drops those that have
// been replaced, so they never pile up, and over the budget it drops any:
// unlike least-recently-used, that keeps some hits for a list too long to fit.
type Cache struct {
	shards      [16]shard
	shardBudget int64
	isLive      func(key string, rev int64) bool

	ownersMu sync.Mutex
	owners   map[Decoding]*Owner
}

type shard struct {
	mu        sync.RWMutex
	entries   map[entryID]*entry
	bytes     int64
	newestRev int64
}

// New returns an empty cache. isLive reports whether a revision is the current one of its key.
func New(budget int64, isLive func(key string, rev int64) bool) *Cache {
	c := &Cache{isLive: isLive, owners: map[Decoding]*Owner{}}
	c.shardBudget = budget / int64(len(c.shards))
	for i := range c.shards {
		c.shards[i].entries = map[entryID]*entry{}
	}
	return c
}

func (c *Cache) shardOf(r *record.Record) *shard {
	return &c.shards[r.Rev%int64(len(c.shards))]
}

// Get returns what is kept of r under key, or nil.
func (c *Cache) Get(r *record.Record, key Key) runtime.Object {
	shortcut, _ := r.Decoded.Load().(*entry)
	if shortcut != nil && shortcut.id.Key == key {
		return shortcut.object
	}
	s := c.shardOf(r)
	s.mu.RLock()
	defer s.mu.RUnlock()
	e := s.entries[entryID{key, r.Rev}]
	if e == nil {
		return nil
	}
	if shortcut == nil {
		e.record.Decoded.Store(e)
	}
	return e.object
}

// Put keeps obj if it fits. It returns obj, or the one that a racing call has put.
func (c *Cache) Put(r *record.Record, key Key, obj runtime.Object) runtime.Object {
	size := estimateSize(obj, len(r.Value))
	if size > c.shardBudget {
		return obj
	}
	s, id := c.shardOf(r), entryID{key, r.Rev}
	s.mu.Lock()
	defer s.mu.Unlock()

	if first, raced := s.entries[id]; raced {
		return first.object
	}
	if key.Owner.released.Load() {
		return obj
	}
	s.bytes += size
	s.newestRev = max(s.newestRev, key.ShownRev)
	c.evict(s)
	e := &entry{id, obj, r, size}
	s.entries[id] = e
	r.Decoded.Store(e)
	return obj
}

func (s *shard) remove(e *entry) {
	delete(s.entries, e.id)
	s.bytes -= e.size
	e.record.Decoded.CompareAndSwap(e, (*entry)(nil))
}

// estimateSize goes by measured ratios, as Go cannot tell the size of an object.
func estimateSize(obj runtime.Object, encodedBytes int) int64 {
	if _, isUnstructured := obj.(runtime.Unstructured); isUnstructured {
		return 256 + 16*int64(encodedBytes)
	}
	return 256 + 5*int64(encodedBytes)
}

func (c *Cache) evict(s *shard) {
	const (
		samples = 3
		// Watchers may still need a replaced object of the last so many revisions.
		recentRevs = 2048
	)
	sampled := 0
	for id, e := range s.entries {
		full := s.bytes > c.shardBudget
		if sampled >= samples && !full {
			return
		}
		sampled++
		if full || id.ShownRev < s.newestRev-recentRevs && (id.Wrapped || !c.isLive(e.record.Key, id.rev)) {
			s.remove(e)
		}
	}
}

// Bytes returns the estimated size of what is kept.
func (c *Cache) Bytes() (bytes int64) {
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.RLock()
		bytes += s.bytes
		s.mu.RUnlock()
	}
	return bytes
}
