package keyindex

import (
	"iter"

	"github.com/logbook/logbook/store/internal/base/ordered"
)

// recentDeletions is how many deleted keys stay in the main tree, so that a list that
// began a moment ago needs no other.
const recentDeletions = 256

// graveyard has the chains of deleted keys until they are compacted, so that a
// list of the present does not walk over them.
type graveyard struct {
	sorted  ordered.Set[treeItem]
	through int64      // each chain in sorted has been absent since this revision
	waiting []deletion // the latest, whose chains are still in the main tree
}

type deletion struct {
	chain *Chain
	rev   int64
}

func (x *Index) noteDeletion(c *Chain, rev int64) {
	g := &x.graveyard
	g.waiting = append(g.waiting, deletion{c, rev})
	if len(g.waiting) <= recentDeletions {
		return
	}
	oldest := g.waiting[0]
	g.waiting[0], g.waiting = deletion{}, g.waiting[1:]

	c = oldest.chain
	if len(c.past) > 0 && c.LastRev() == oldest.rev { // it has been neither compacted nor created again
		x.sorted.Delete(treeItem{key: c.key})
		g.sorted.Put(treeItem{c.key, c})
		g.through = oldest.rev
	}
}

func (x *Index) unbury(c *Chain) {
	item, buried := x.graveyard.sorted.Delete(treeItem{key: c.key})
	if buried {
		x.sorted.Put(item)
	}
}

// mergeWith yields, in key order, the given items and the buried ones, both from the same start.
func (g *graveyard) mergeWith(others iter.Seq[treeItem], from treeItem) iter.Seq[treeItem] {
	return func(yield func(treeItem) bool) {
		nextBuried, stop := iter.Pull(g.sorted.From(from))
		defer stop()
		buried, more := nextBuried()
		for other := range others {
			for ; more && buried.key < other.key; buried, more = nextBuried() {
				if !yield(buried) {
					return
				}
			}
			if !yield(other) {
				return
			}
		}
		for more && yield(buried) {
			buried, more = nextBuried()
		}
	}
}
