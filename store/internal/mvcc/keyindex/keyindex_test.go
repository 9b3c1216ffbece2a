package keyindex_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc/keyindex"
)

// history is the model: every record ever applied, with the floor.
type history struct {
	index   *keyindex.Index
	records []*record.Record // revision i+2 is at i
	floor   int64
	freed   map[int64]bool
}

var keys = []string{"/a/1", "/a/2", "/ab/1", "/b/1"}

func (h *history) head() int64 {
	return int64(len(h.records)) + 1
}

func (h *history) at(key string, rev int64) (found *record.Record) {
	for _, r := range h.records[:rev-1] {
		if r.Key == key {
			found = r
		}
	}
	if found != nil && found.Deleted {
		return nil
	}
	return found
}

func (h *history) write(t *rapid.T) {
	r := &record.Record{Rev: h.head() + 1, Time: h.head(), Key: rapid.SampledFrom(keys).Draw(t, "key")}
	prev := h.at(r.Key, h.head())
	r.PrevRev, r.Deleted = prev.Revision(), prev != nil && rapid.Bool().Draw(t, "delete")
	if !r.Deleted {
		r.Value, r.Expiry = make([]byte, rapid.IntRange(0, 9).Draw(t, "size")), rapid.Int64Range(0, 3).Draw(t, "expiry")
	}
	h.records = append(h.records, r)
	require.Equal(t, prev, h.index.Apply(r))
}

func (h *history) compact(t *rapid.T) {
	h.floor = rapid.Int64Range(h.floor, h.head()).Draw(t, "floor")
	revs, changes := h.index.Garbage(h.floor, rapid.IntRange(1, 5).Draw(t, "limit"))
	for _, rev := range revs {
		r := h.records[rev-2]
		require.False(t, h.freed[rev], "revision %d is freed twice", rev)
		require.True(t, !r.Deleted || h.freed[r.PrevRev], "the tombstone %d goes before the version that it deleted", rev)
		h.freed[rev] = true
	}
	h.index.Forget(changes)
}

func (h *history) check(t *rapid.T) {
	var totals keyindex.Totals
	var expiring []*record.Record
	retained := map[string]bool{}
	for _, r := range h.records {
		switch {
		case h.freed[r.Rev]:
			continue
		case r != h.at(r.Key, h.head()):
			totals.HistoryRecords++
			totals.HistoryBytes += int64(r.Size())
		default:
			totals.Objects++
			totals.LiveBytes += int64(r.Size())
			if r.Expiry != 0 {
				expiring = append(expiring, r)
			}
		}
		retained[r.Key] = true
	}
	require.Equal(t, totals, h.index.Totals())
	require.Equal(t, slices.Sorted(maps.Keys(retained)), keysOf(h.index, "", ""), "a key is kept as long as one of its versions")

	slices.SortStableFunc(expiring, func(a, b *record.Record) int { return cmp.Compare(a.Expiry, b.Expiry) })
	var soonestFirst []*record.Record
	for r := range h.index.Expiring() {
		soonestFirst = append(soonestFirst, r)
	}
	require.Equal(t, expiring, soonestFirst)

	for _, key := range keys {
		for rev := h.floor; rev <= h.head(); rev++ {
			want := h.at(key, rev).Revision()
			require.Equal(t, want, h.index.Chain(key).At(rev), "%s at %d", key, rev)
			require.False(t, h.freed[want], "revision %d is needed at %d", want, rev)
		}
	}
}

func keysOf(index *keyindex.Index, prefix, start string) (found []string) {
	for chain := range index.Chains(prefix, start) {
		found = append(found, chain.Key())
	}
	return found
}

func TestTheIndexAgreesWithAListOfAllRecords(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := &history{index: keyindex.New(), floor: record.FirstRev, freed: map[int64]bool{}}
		t.Repeat(map[string]func(*rapid.T){"write": h.write, "write too": h.write, "compact": h.compact, "": h.check})
	})
}

func TestChainsAreThoseOfThePrefixFromTheStart(t *testing.T) {
	index := keyindex.New()
	for i, key := range keys {
		index.Apply(&record.Record{Rev: int64(i + 2), Key: key})
	}
	assert.Equal(t, []string{"/a/1", "/a/2"}, keysOf(index, "/a/", ""))
	assert.Equal(t, []string{"/a/2"}, keysOf(index, "/a/", "/a/1\x00"))
	assert.Empty(t, keysOf(index, "/a/", "/b/"))
}

func TestAWalkEndsWithItsPrefixWhereverThatFallsInARun(t *testing.T) {
	for _, following := range []int{0, 1, 100} {
		x := toggler{index: keyindex.New()}
		for i := range following {
			x.toggle(fmt.Sprint("/b/", i))
		}
		var want []string
		for i := range 100 {
			require.Equal(t, want, keysOf(x.index, "/a/", ""), "with %d keys after them", following)
			want = append(want, fmt.Sprintf("/a/%03d", i))
			x.toggle(want[i])
		}
	}
}

func TestFloorForGoesByAgeAndThenBySize(t *testing.T) {
	index := keyindex.New()
	for rev := int64(2); rev <= 3000; rev++ { // more than one block of the queue
		index.Apply(&record.Record{Rev: rev, Time: 10 * rev, Key: "k"})
	}
	atMost := func(records int64) func(keyindex.Totals) bool {
		return func(left keyindex.Totals) bool { return left.HistoryRecords <= records }
	}
	assert.Zero(t, index.FloorFor(30_000, 0, math.MaxInt64, atMost(3000), 3000))
	assert.EqualValues(t, 2000, index.FloorFor(30_000, 20_005, math.MaxInt64, atMost(3000), 3000))
	assert.EqualValues(t, 2990, index.FloorFor(30_000, 20_005, math.MaxInt64, atMost(10), 3000))
	assert.EqualValues(t, 7, index.FloorFor(30_000, 20_005, math.MaxInt64, atMost(10), 5))
	assert.EqualValues(t, 1500, index.FloorFor(30_000, 20_005, 1500, atMost(3000), 3000), "a consumer holds back what is old")
	assert.EqualValues(t, 2990, index.FloorFor(30_000, 20_005, 1500, atMost(10), 3000), "but not what is too much")
}

func TestBackdateLeavesEachRecordAtMostItsWholeTTL(t *testing.T) {
	index := keyindex.New()
	index.Apply(&record.Record{Rev: 2, Key: "past", Time: 90, Expiry: 140})
	index.Apply(&record.Record{Rev: 3, Key: "future", Time: 1000, Expiry: 1030})
	deadlines := func() map[string]int64 {
		byKey := map[string]int64{}
		for r, deadline := range index.Expiring() {
			byKey[r.Key] = deadline
		}
		return byKey
	}
	index.Backdate(100)
	index.Backdate(110)
	assert.Equal(t, map[string]int64{"past": 140, "future": 130}, deadlines())

	index.Apply(&record.Record{Rev: 4, PrevRev: 3, Key: "future", Time: 120, Deleted: true})
	assert.Equal(t, map[string]int64{"past": 140}, deadlines())
}

func TestASnapshotOfMetadataDoesNotChange(t *testing.T) {
	meta, entry := keyindex.NewMetadata(), record.Meta{Key: "a", Value: []byte("1")}
	meta.Apply(entry)
	snapshot := meta.Snapshot()
	meta.Apply(record.Meta{Key: "a"})
	meta.Apply(record.Meta{Key: "b", Value: []byte("22")})

	assert.Equal(t, []record.Meta{entry}, slices.Collect(snapshot))
	assert.Empty(t, meta.Get("a").Value)
	assert.EqualValues(t, 3, meta.Bytes())
}
