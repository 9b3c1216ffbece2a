package keyindex_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc/keyindex"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// toggler creates a key if it is absent, and otherwise deletes it.
type toggler struct {
	index *keyindex.Index
	head  int64
}

func (x *toggler) toggle(key string) {
	x.head++
	x.index.Apply(&record.Record{Rev: x.head, Key: key, Deleted: x.index.Chain(key).Live() != nil})
}

func (x *toggler) walk(rev int64, start string) (present []string, visited int) {
	for chain := range x.index.ChainsAt(rev, "/", start) {
		visited++
		if chain.At(rev) != 0 {
			present = append(present, chain.Key())
		}
	}
	return present, visited
}

func TestAListOfThePresentPassesOverDeletedKeys(t *testing.T) {
	const keys = 10_000
	x := &toggler{index: keyindex.New(), head: record.FirstRev}
	for i := range 2*keys - 1 {
		x.toggle(fmt.Sprint("/", i%keys))
	}
	present, visited := x.walk(x.head, "")
	assert.Equal(t, []string{"/9999"}, present)
	assert.Less(t, visited, 300)
	present, _ = x.walk(record.FirstRev+keys, "")
	assert.Len(t, present, keys)
}

func TestEachSnapshotHasItsKeysThroughDeletionsAndCompactions(t *testing.T) {
	random := rand.New(rand.NewPCG(tier.Seed(t), 0))
	x := &toggler{index: keyindex.New(), head: record.FirstRev}
	live, snapshots, floor := map[string]bool{}, map[int64][]string{}, record.FirstRev
	for step := range tier.Pick(10_000, 20_000, 500_000) {
		key := fmt.Sprint("/", random.IntN(700))
		x.toggle(key)
		live[key] = !live[key]
		if step%200 != 0 {
			continue
		}
		maps.DeleteFunc(live, func(_ string, isLive bool) bool { return !isLive })
		snapshots[x.head] = slices.Sorted(maps.Keys(live))
		if random.IntN(8) == 0 {
			floor += random.Int64N(x.head - floor + 1)
			_, changes := x.index.Garbage(floor, 1<<20)
			x.index.Forget(changes)
			maps.DeleteFunc(snapshots, func(rev int64, _ []string) bool { return rev < floor })
		}
		for rev, want := range snapshots {
			skipped := random.IntN(len(want))
			present, _ := x.walk(rev, want[skipped])
			require.True(t, slices.Equal(want[skipped:], present), "at %d", rev)
		}
	}
}
