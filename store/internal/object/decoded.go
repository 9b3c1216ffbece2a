package object

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/record"
)

type decodedID struct {
	handle  *Handle
	rev     int64 // of the record
	as      int64 // the version that the object shows
	wrapped bool  // it is a [WatchQuery.Wrap] of the object, which is kept only while it is recent
}

// decoded is an entry of the cache. Its record's Memo may point to it, which
// spares a list or a watcher the lock and the lookup.
type decoded struct {
	id     decodedID
	object runtime.Object
	record *record.Record
	size   int64
}

func memoOf(r *record.Record) *decoded {
	entry, _ := r.Memo.Load().(*decoded)
	return entry
}

// decodedCache keeps decoded objects within a budget.
//
// Each insertion looks at a few entries at random. It drops those that have
// been replaced, so they never pile up, and over the budget it drops any:
// unlike least-recently-used, that keeps some hits for a list too long to fit.
type decodedCache struct {
	shards      [16]decodedShard
	shardBudget int64
	isLive      func(key string, rev int64) bool
}

type decodedShard struct {
	mu      sync.RWMutex
	entries map[decodedID]*decoded
	bytes   int64
	newest  int64
}

func newDecodedCache(budget int64, isLive func(string, int64) bool) *decodedCache {
	c := &decodedCache{isLive: isLive}
	c.shardBudget = budget / int64(len(c.shards))
	for i := range c.shards {
		c.shards[i].entries = map[decodedID]*decoded{}
	}
	return c
}

func (c *decodedCache) shard(id decodedID) *decodedShard {
	return &c.shards[id.rev%int64(len(c.shards))]
}

// get returns what is kept of r under id, or nil.
func (c *decodedCache) get(id decodedID, r *record.Record) runtime.Object {
	memo := memoOf(r)
	if memo != nil && memo.id == id {
		return memo.object
	}
	s := c.shard(id)
	s.mu.RLock()
	defer s.mu.RUnlock()
	entry := s.entries[id]
	if entry == nil {
		return nil
	}
	if memo == nil {
		entry.record.Memo.Store(entry)
	}
	return entry.object
}

// put returns obj, or the one that a racing call has put.
func (c *decodedCache) put(id decodedID, r *record.Record, obj runtime.Object) runtime.Object {
	size := estimateSize(obj, len(r.Value))
	if size > c.shardBudget {
		return obj
	}
	s := c.shard(id)
	s.mu.Lock()
	defer s.mu.Unlock()

	if first, raced := s.entries[id]; raced {
		return first.object
	}
	if id.handle.lifetime.Err() != nil {
		return obj
	}
	s.bytes += size
	s.newest = max(s.newest, id.as)
	c.evict(s)
	entry := &decoded{id, obj, r, size}
	s.entries[id] = entry
	r.Memo.Store(entry)
	return obj
}

func (s *decodedShard) remove(entry *decoded) {
	delete(s.entries, entry.id)
	s.bytes -= entry.size
	entry.record.Memo.CompareAndSwap(entry, (*decoded)(nil))
}

// estimateSize goes by measured ratios, as Go cannot weigh an object.
func estimateSize(obj runtime.Object, encodedBytes int) int64 {
	if _, isMaps := obj.(runtime.Unstructured); isMaps {
		return 256 + 16*int64(encodedBytes)
	}
	return 256 + 5*int64(encodedBytes)
}

func (c *decodedCache) evict(s *decodedShard) {
	const (
		samples = 3
		// Watchers may still need a replaced object of the last so many revisions.
		recentRevs = 2048
	)
	sampled := 0
	for id, entry := range s.entries {
		full := s.bytes > c.shardBudget
		if sampled++; sampled > samples && !full {
			return
		}
		if full || id.as < s.newest-recentRevs && (id.wrapped || !c.isLive(entry.record.Key, id.rev)) {
			s.remove(entry)
		}
	}
}

func (c *decodedCache) drop(h *Handle) {
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.Lock()
		for id, entry := range s.entries {
			if id.handle == h {
				s.remove(entry)
			}
		}
		s.mu.Unlock()
	}
}

func (c *decodedCache) size() (bytes int64) {
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.RLock()
		bytes += s.bytes
		s.mu.RUnlock()
	}
	return bytes
}
