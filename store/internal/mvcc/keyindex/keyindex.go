// Package keyindex maps each key to its chain of versions.
//
// It holds the live record of each key, and only the revisions of older
// versions, whose values stay in the log. Reads may run together; a write must
// run alone.
package keyindex

import (
	"sort"

	"github.com/logbook/logbook/store/internal/base/ordered"
	"github.com/logbook/logbook/store/internal/base/record"
)

// Chain is the retained versions of one key.
type Chain struct {
	key  string
	live *record.Record // nil while the key is deleted
	past []int64        // the other revisions, ascending; those of deletions are negated
}

// Key returns the key whose versions these are.
func (c *Chain) Key() string {
	return c.key
}

// Live returns the current record, or nil. The nil chain has none.
func (c *Chain) Live() *record.Record {
	if c == nil {
		return nil
	}
	return c.live
}

// LastRev returns the revision of the newest change, even if that is a deletion.
func (c *Chain) LastRev() int64 {
	if c.live != nil {
		return c.live.Rev
	}
	return abs(c.past[len(c.past)-1])
}

// At returns the revision of the version that the key had at rev, or 0 if it
// was absent. The nil chain is always absent.
func (c *Chain) At(rev int64) int64 {
	if c == nil {
		return 0
	}
	if c.live != nil && c.live.Rev <= rev {
		return c.live.Rev
	}
	newer := sort.Search(len(c.past), func(i int) bool { return abs(c.past[i]) > rev })
	if newer == 0 {
		return 0
	}
	return max(c.past[newer-1], 0)
}

func abs(n int64) int64 {
	return max(n, -n)
}

// treeItem repeats a chain's key, which saves the tree a pointer chase in each comparison.
type treeItem struct {
	key   string
	chain *Chain
}

func newTree() ordered.Set[treeItem] {
	return ordered.NewSet(func(a, b treeItem) bool { return a.key < b.key })
}

// Index is every key's chain. Lookups go through a hash map, so only a
// creation or a range read pays for the tree.
type Index struct {
	chains      map[string]*Chain
	sorted      ordered.Set[treeItem] // each chain that is not in the graveyard
	graveyard   graveyard
	expiring    deadlines
	obsolete    queue[obsolete]
	totals      Totals
	newestRev   int64
	newestTime  int64 // the latest commit time since the last backdating
	backdatings []backdating
}

// Totals are the sizes of what an index describes.
type Totals struct {
	Objects        int64
	LiveBytes      int64
	HistoryBytes   int64 // what compacting to the head would free
	HistoryRecords int64
}

// New returns an empty index.
func New() *Index {
	return &Index{
		chains:    map[string]*Chain{},
		sorted:    newTree(),
		graveyard: graveyard{sorted: newTree()},
		expiring:  newDeadlines(),
	}
}

// Chain returns the chain of key, or nil.
func (x *Index) Chain(key string) *Chain {
	return x.chains[key]
}

// Totals returns the current sizes.
func (x *Index) Totals() Totals {
	return x.totals
}

// Apply adds r, which must be newer than all before it, and returns the record
// that it replaces, or nil.
func (x *Index) Apply(r *record.Record) (prev *record.Record) {
	c := x.chains[r.Key]
	if c == nil {
		c = &Chain{key: r.Key}
		x.chains[r.Key] = c
		x.sorted.Put(treeItem{r.Key, c})
	} else if c.live == nil {
		x.unbury(c)
	}

	x.newestRev, x.newestTime = r.Rev, max(x.newestTime, r.Time)
	prev = c.live
	if prev != nil {
		c.past = append(c.past, prev.Rev)
		x.removeLive(prev)
	}
	if r.Deleted {
		c.live = nil
		c.past = append(c.past, -r.Rev)
	} else {
		c.live = r
		x.addLive(r)
	}
	if prev != nil || r.Deleted {
		x.queueObsolete(c, prev, r)
	}
	if r.Deleted {
		x.noteDeletion(c, r.Rev)
	}
	return prev
}

func (x *Index) addLive(r *record.Record) {
	x.totals.Objects++
	x.totals.LiveBytes += int64(r.Size())
	x.expiring.add(r)
}

func (x *Index) removeLive(r *record.Record) {
	x.totals.Objects--
	x.totals.LiveBytes -= int64(r.Size())
	x.expiring.remove(r)
}
