package decodecache

import (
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
	released atomic.Bool // its entries have been dropped, and no more are kept
}

// Acquire returns the owner for a decoding, and a function to call when done with
// it. A shared owner lasts as long as the cache; any other loses its entries then.
func (c *Cache) Acquire(decoding Decoding) (_ *Owner, release func()) {
	if decoding == (Decoding{}) {
		owner := &Owner{}
		return owner, func() { c.drop(owner) }
	}
	c.ownersMu.Lock()
	defer c.ownersMu.Unlock()
	if c.owners[decoding] == nil {
		c.owners[decoding] = &Owner{}
	}
	return c.owners[decoding], func() {}
}

func (c *Cache) drop(owner *Owner) {
	owner.released.Store(true)
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.Lock()
		for id, e := range s.entries {
			if id.Owner == owner {
				s.remove(e)
			}
		}
		s.mu.Unlock()
	}
}
