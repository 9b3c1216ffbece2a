package keyindex

import (
	"iter"
	"runtime"
	"sort"
	"strings"
)

// AnyRevision is for a reader who wants the chains of deleted keys too.
const AnyRevision = 0

// Chains yields, in key order, the chains from start on whose keys have the prefix.
func (x *Index) Chains(prefix, start string) iter.Seq[*Chain] {
	return x.ChainsAt(AnyRevision, prefix, start)
}

// ChainsAt is Chains for a reader at rev. It may leave out chains that are absent there.
//
// Keys, chains and records lie all over the heap, so a walk is mostly waits for memory. It reads
// ahead in runs: then only the last key of a run is checked for the prefix, and the other waits
// overlap. The index must not change meanwhile.
func (x *Index) ChainsAt(rev int64, prefix, start string) iter.Seq[*Chain] {
	const runLength = 32
	from := treeItem{key: max(prefix, start)}
	items := x.sorted.From(from)
	if rev < x.graveyard.through {
		items = x.graveyard.mergeWith(items, from)
	}
	return func(yield func(*Chain) bool) {
		run := make([]treeItem, 0, runLength)
		for item := range items {
			run = append(run, item)
			if len(run) < runLength {
				continue
			}
			if !yieldRun(run, prefix, yield) {
				return
			}
			run = run[:0]
		}
		yieldRun(run, prefix, yield)
	}
}

// yieldRun yields the chains with the prefix, which come first in run. It reports whether more are wanted and may follow.
func yieldRun(run []treeItem, prefix string, yield func(*Chain) bool) bool {
	lacksPrefix := func(i int) bool { return !strings.HasPrefix(run[i].key, prefix) }
	isLast := len(run) == 0 || lacksPrefix(len(run)-1)
	if isLast {
		run = run[:sort.Search(len(run), lacksPrefix)]
	}
	prefetch(run)
	for _, item := range run {
		if !yield(item.chain) {
			return false
		}
	}
	return !isLast
}

// prefetch brings the live records into the processor's cache, by reading what a walk will.
func prefetch(run []treeItem) {
	var sum int64
	for _, item := range run {
		if r := item.chain.live; r != nil {
			sum += r.Rev + int64(r.Size())
		}
	}
	runtime.KeepAlive(sum)
}
