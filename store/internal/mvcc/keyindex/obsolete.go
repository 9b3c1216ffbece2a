package keyindex

import (
	"iter"
	"slices"

	"github.com/logbook/logbook/store/internal/base/record"
)

// obsolete is what one change turned into history: the version it replaced,
// and itself if it is a deletion. Both can go once the floor reaches it.
//
// These queue up in order of revision, so compaction costs what it frees,
// however many keys there are, and no tombstone goes before the version that it deleted.
type obsolete struct {
	chain    *Chain
	rev      int64
	time     int64
	replaced int64 // 0 if that version is gone already
	bytes    int32
	deletion bool
}

func (x *Index) queueObsolete(c *Chain, prev, r *record.Record) {
	o := obsolete{chain: c, rev: r.Rev, time: r.Time, replaced: prev.Revision(), deletion: r.Deleted}
	if prev != nil {
		o.bytes += int32(prev.Size())
	}
	if r.Deleted {
		o.bytes += int32(r.Size())
	}
	x.obsolete.push(o)
	x.totals.addHistory(o, +1)
}

func (t *Totals) addHistory(o obsolete, sign int64) {
	t.HistoryBytes += sign * int64(o.bytes)
	if o.replaced != 0 {
		t.HistoryRecords += sign
	}
	if o.deletion {
		t.HistoryRecords += sign
	}
}

// FloorFor returns the floor that would free the history made at or before
// cutoff, up to the revision keepAfter, and as much more as it takes for what is left to fit. It looks at no
// more than limit changes, and returns 0 if there is nothing to free.
func (x *Index) FloorFor(now, cutoff, keepAfter int64, fits func(left Totals) bool, limit int) (floor int64) {
	left, backdated := x.totals, x.backdatedThrough(cutoff)
	for o := range x.obsolete.all() {
		isOld := o.rev <= keepAfter && (o.time <= cutoff || o.time > now && o.rev <= backdated)
		if limit == 0 || !isOld && fits(left) {
			break
		}
		floor = o.rev
		left.addHistory(o, -1)
		limit--
	}
	return floor
}

// Garbage returns the oldest versions that no read at or above floor needs, and
// the number of changes that made them so, which is at most limit.
func (x *Index) Garbage(floor int64, limit int) (revs []int64, changes int) {
	for o := range x.obsolete.all() {
		if o.rev > floor || changes == limit {
			break
		}
		if o.replaced != 0 {
			revs = append(revs, o.replaced)
		}
		if o.deletion {
			revs = append(revs, o.rev)
		}
		changes++
	}
	return revs, changes
}

// VisitReplacedSince calls visit with the key of each update and deletion after rev,
// newest first. It stops, and reports false, if there are more than limit.
func (x *Index) VisitReplacedSince(rev int64, limit int, visit func(key string)) bool {
	for _, block := range slices.Backward(x.obsolete.blocks) {
		for _, change := range slices.Backward(block) {
			if change.rev <= rev {
				return true
			}
			if limit == 0 {
				return false
			}
			limit--
			visit(change.chain.key)
		}
	}
	return true
}

// Forget removes the garbage of so many changes, which [Index.Garbage] has returned.
func (x *Index) Forget(changes int) {
	for range changes {
		o := x.obsolete.pop()
		x.totals.addHistory(o, -1)

		c := o.chain
		if o.replaced != 0 {
			c.past = c.past[1:]
		}
		if o.deletion {
			c.past = c.past[1:]
		}
		if len(c.past) > 0 {
			continue
		}
		c.past = nil
		if c.live == nil {
			delete(x.chains, c.key)
			x.sorted.Delete(treeItem{key: c.key})
			x.graveyard.sorted.Delete(treeItem{key: c.key})
		}
	}
}

// queue is first in, first out. It is kept in blocks so that growing it never
// copies millions of items while a commit waits.
type queue[T any] struct {
	blocks [][]T
}

func (q *queue[T]) push(item T) {
	const blockSize = 1024
	if n := len(q.blocks); n == 0 || len(q.blocks[n-1]) == blockSize {
		q.blocks = append(q.blocks, nil)
	}
	last := &q.blocks[len(q.blocks)-1]
	*last = append(*last, item)
}

func (q *queue[T]) pop() (item T) {
	first := q.blocks[0]
	item, first[0] = first[0], item
	q.blocks[0] = first[1:]
	if len(first) == 1 {
		q.blocks[0] = nil
		q.blocks = q.blocks[1:]
	}
	return item
}

func (q *queue[T]) all() iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, block := range q.blocks {
			for _, item := range block {
				if !yield(item) {
					return
				}
			}
		}
	}
}
