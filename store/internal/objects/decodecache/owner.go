package decodecache

import (
	"math"
	"reflect"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Decoding says what a codec makes of stored bytes. Codecs with the same
// Decoding give equal objects, so their users can share them. The zero Decoding
// is for a codec of which that is not known, and shares with none.
type Decoding struct {
	GoType reflect.Type
	Kind   schema.GroupVersionKind
}

// Owner identifies the handles that share a set of entries.
type Owner struct {
	// ReadBacks are the objects of the owner's writes that are being committed.
	ReadBacks ReadBacks

	watchers atomic.Int64
	released bool // its entries have been dropped, and no more are kept; guarded by Cache.mu
}

// AddWatchers counts those who decode each change.
func (o *Owner) AddWatchers(delta int64) {
	o.watchers.Add(delta)
}

// IsWatched reports whether someone decodes each change.
func (o *Owner) IsWatched() bool {
	return o.watchers.Load() > 0
}

// Acquire returns the owner for a decoding, and a function to call when done with
// it. A shared owner lasts as long as the cache; any other loses its entries then.
func (c *Cache) Acquire(decoding Decoding) (_ *Owner, release func()) {
	if decoding == (Decoding{}) {
		owner := &Owner{}
		return owner, func() { c.release(owner) }
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.owners[decoding] == nil {
		c.owners[decoding] = &Owner{}
	}
	return c.owners[decoding], func() {}
}

// release works in steps, as a commit may wait for the lock. It goes from the
// last resident to the first, since a removal moves an entry only towards the first.
func (c *Cache) release(owner *Owner) {
	const entriesPerStep = 4096
	for unseen := math.MaxInt; unseen > 0; {
		c.mu.Lock()
		owner.released = true
		unseen = min(unseen, len(c.residents.entries))
		for end := max(0, unseen-entriesPerStep); unseen > end; unseen-- {
			if e := c.residents.entries[unseen-1]; e.key.Owner == owner {
				c.retire(e, false)
			}
		}
		c.recents.dropIf(func(e *Entry) bool { return e.key.Owner == owner })
		c.mu.Unlock()
	}
}
