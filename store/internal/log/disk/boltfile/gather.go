package boltfile

import (
	"bytes"
	"cmp"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/logbook/logbook/store/internal/log/disk/boltcheck"
)

// stretch is some consecutive pages: a free run, or a node of the records' tree with any
// other pages in use after it. Those are few, and most of them move with each commit.
type stretch struct {
	boltcheck.Run
	key []byte // the first in the node; nil for a free run
}

// Gather takes one step toward a run of free pages of the given size, for a leaf that cannot be put
// together from scattered ones. It commits some leaves unchanged, so that bbolt moves them out of the
// way. They may land in the way again, so it takes a few steps. It reports whether it found any to move.
func (f *File) Gather(size int64) (moved bool, err error) {
	runs, err := f.freeRuns()
	if err != nil {
		return false, err
	}
	var keys [][]byte
	err = f.view(func(tx *bolt.Tx) error {
		stretches, err := f.layout(tx, runs)
		for _, s := range stretchesToClear(stretches, size/pageSize) {
			keys = append(keys, bytes.Clone(s.key))
		}
		return err
	})
	if err != nil || len(keys) == 0 {
		return false, err
	}
	return true, f.commit(func(w *writer, _ *checkpoint) error { return w.rewrite(keys) })
}

// layout returns the stretches of the file, in order.
func (f *File) layout(tx *bolt.Tx, free []boltcheck.Run) ([]stretch, error) {
	tree, err := f.readBucket(tx, recordsBucket)
	if err != nil {
		return nil, err
	}
	places, err := tree.Places()
	if err != nil {
		return nil, asDamage(f.path, err)
	}
	stretches := make([]stretch, 0, len(free)+len(places))
	for _, run := range free {
		stretches = append(stretches, stretch{Run: run})
	}
	for _, p := range places {
		stretches = append(stretches, stretch{boltcheck.Run{First: p.Page}, p.Key})
	}
	slices.SortFunc(stretches, func(a, b stretch) int { return cmp.Compare(a.First, b.First) })
	end := tx.Size() / pageSize
	for i, s := range slices.Backward(stretches) {
		if s.key != nil {
			stretches[i].Pages = end - s.First
		}
		end = s.First
	}
	return stretches, nil
}

// stretchesToClear finds the window of so many pages that has the least to move, and returns
// as many of its nodes as the free runs can take at once. It returns none if the window is free already.
func stretchesToClear(all []stretch, pages int64) (nodes []stretch) {
	var free []int64
	for _, s := range all {
		if s.key == nil {
			free = append(free, s.Pages)
		}
	}
	if len(free) == 0 {
		return nil
	}
	for _, s := range cheapestWindow(all, pages, slices.Max(free)) {
		if s.key == nil {
			continue
		}
		if i := slices.IndexFunc(free, func(run int64) bool { return run >= s.Pages }); i >= 0 {
			free[i] -= s.Pages
			nodes = append(nodes, s)
		}
	}
	return nodes
}

// cheapestWindow leaves out the nodes that no free run could take. Of equal windows
// it picks the last, as a file that allocates first fit will then leave it alone.
func cheapestWindow(all []stretch, pages, largestRun int64) (best []stretch) {
	inUse := func(s stretch) int64 {
		if s.key == nil {
			return 0
		}
		return s.Pages
	}
	var start int
	var length, cost, bestCost int64
	for i, s := range all {
		if inUse(s) > largestRun {
			start, length, cost = i+1, 0, 0
			continue
		}
		length, cost = length+s.Pages, cost+inUse(s)
		for ; start < i && length-all[start].Pages >= pages; start++ {
			length, cost = length-all[start].Pages, cost-inUse(all[start])
		}
		if length >= pages && (best == nil || cost <= bestCost) {
			best, bestCost = all[start:i+1], cost
		}
	}
	return best
}
