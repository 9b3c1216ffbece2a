package objects_test

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

func TestListsAndWatchesShareOneIndexer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, objects.DefaultConfig())
		red, blue := f.watch("red", f.head()), f.watch("blue", f.head())
		f.list("red")
		f.paint("a", "red")
		assert.Equal(t, []string{"a"}, f.list("red"))
		assert.Equal(t, []string{"ADDED a"}, received(red))
		assert.Empty(t, received(blue))
		assert.EqualValues(t, 1, f.indexed.Load())
		assert.EqualValues(t, 1, f.store.Stats().Wakeups)
	})
}

func TestTheIndexerStopsWhenIdleAndStartsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := objects.DefaultConfig()
		config.Retention = 24 * time.Hour
		f := newFixture(t, config)
		indexesAfterAnHour := func(name string) bool {
			time.Sleep(time.Hour)
			before := f.indexed.Load()
			f.paint(name, "red")
			synctest.Wait()
			return f.indexed.Load() > before
		}
		f.list("red")
		w := f.watch("red", f.head())
		assert.True(t, indexesAfterAnHour("a"), "a watch keeps it going")
		w.Stop()
		stopped := f.head()
		assert.False(t, indexesAfterAnHour("b"))

		assert.Equal(t, []string{"a", "b"}, f.list("red"))
		f.paint("a", "blue")
		assert.Equal(t, []string{"ADDED b", "DELETED a"}, received(f.watch("red", stopped)))
	})
}

func TestWatchersDoNotWaitForABuildNorDoesItMissTheirChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, objects.DefaultConfig())
		for _, name := range []string{"a", "b", "c"} {
			f.paint(name, "red")
		}
		w, resume, listed := f.watch("red", f.head()), make(chan struct{}), make(chan []string)
		f.onIndex.Store(new(func() { <-resume }))
		go func() { listed <- f.list("red") }()
		synctest.Wait()

		f.paint("b", "blue")
		f.paint("c", "")
		f.paint("d", "red")
		assert.Equal(t, []string{"DELETED b", "DELETED c", "ADDED d"}, received(w))
		close(resume)
		assert.Equal(t, []string{"a", "b", "c"}, <-listed, "as of its own snapshot")
		assert.Equal(t, []string{"a", "d"}, f.list("red"))
		assert.Equal(t, []string{"b"}, f.list("blue"))
	})
}

func TestAnIndexerThatCompactionOvertakesStartsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := objects.DefaultConfig()
		config.Ring.Entries = 1
		f, resume := newFixture(t, config), make(chan struct{})
		f.list("red")
		f.onIndex.Store(new(func() { <-resume }))
		for _, name := range []string{"a", "b", "c"} {
			f.paint(name, "red")
			synctest.Wait()
		}
		f.paint("a", "")
		require.NoError(t, f.store.Compact(t.Context(), f.head()))
		close(resume)
		assert.Equal(t, []string{"b", "c"}, f.list("red"))
		assert.Zero(t, f.store.Stats().BackgroundFailures)
	})
}

func TestABuildOutlastsCompaction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 600 // more than a scan reads at once
		f := newFixture(t, objects.DefaultConfig())
		for i := range count {
			f.paint(fmt.Sprint(i), "red")
		}
		f.onIndex.Store(new(func() {
			f.paint("99", "blue")
			f.paint("0", "blue")
			assert.NoError(t, f.store.Compact(t.Context(), f.head()))
		}))
		assert.Equal(t, []string{"0", "99"}, f.list("blue"))
		assert.Less(t, f.indexed.Load(), int64(count+10), "it is built once")
	})
}

func TestAnIndexAgreesWithAScanAtAnyRevision(t *testing.T) {
	f, random := newFixture(t, objects.DefaultConfig()), rand.New(rand.NewPCG(tier.Seed(t), 0))
	for i := range tier.Pick(1500, 3000, 30_000) { // so that one value has more keys than one lookup returns
		f.paint(fmt.Sprint(random.IntN(2000)), []string{"red", "red", "red", "blue"}[random.IntN(4)])
		if i%100 != 99 {
			continue
		}
		q := objects.Query{Selection: withColor("red"), Rev: 1 + random.Int64N(f.head()), Exact: true, Start: prefix + fmt.Sprint(random.IntN(3))}
		byIndex := f.names(q)
		q.Term = nil
		require.Equal(t, f.names(q), byIndex, "at %d", q.Rev)
	}
}

// countingLog counts the records that are read from it.
type countingLog struct {
	log.Log
	reads atomic.Int64
}

func (l *countingLog) Read(revs []int64) ([]*record.Record, error) {
	l.reads.Add(int64(len(revs)))
	return l.Log.Read(revs)
}

func (l *countingLog) History(span record.Span) (record.Page, error) {
	page, err := l.Log.History(span)
	l.reads.Add(int64(len(page.Records)))
	return page, err
}

func TestThePagesOfAnIndexedListDoNotEachReadTheChangesSince(t *testing.T) {
	const count, limit = 1000, 5
	counted := &countingLog{Log: log.NewMemory()}
	f := newFixtureOn(t, counted, objects.DefaultConfig())
	paintAll := func(colors ...string) {
		for i := range count {
			f.paint(fmt.Sprint(i), colors[i%2])
		}
	}
	paintAll("red", "blue")
	q := objects.Query{Selection: withColor("red"), Rev: f.head(), Exact: true, Limit: limit}
	paintAll("green", "red")

	listed := 0
	for more := true; more; {
		page, err := f.handle.List(t.Context(), q)
		require.NoError(t, err)
		listed, q.Start, more = listed+len(page.Items), page.Next, page.Next != ""
	}
	assert.Equal(t, count/2, listed)
	assert.Less(t, counted.reads.Load(), int64(2*count))
}
