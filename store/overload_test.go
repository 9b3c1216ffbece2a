package store_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/series"
)

func sizedEvent(name string, bytes int) *corev1.Event {
	e := newEvent("ns", name)
	e.Message = strings.Repeat("x", bytes)
	return e
}

func TestHistoryGivesWayBeforeAWriteIsRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		const count, size = 8, 64 << 10
		for _, name := range numbered(count) {
			_, err := f.events.Create(t.Context(), sizedEvent(name, size))
			require.NoError(t, err)
		}
		var writers sync.WaitGroup
		for _, name := range numbered(count) {
			writers.Go(func() {
				for range 25 {
					_, err := f.events.Modify(t.Context(), "ns", name, func(e *corev1.Event) error { e.Count++; return nil })
					assert.NoError(t, err)
					stats := f.db.Stats()
					assert.LessOrEqual(t, stats.LiveBytes+stats.HistoryBytes, int64(1<<20))
				}
			})
		}
		writers.Wait()
	}, store.WithSizeLimit(1<<20))
}

func TestEventsGiveWayToOtherObjects(t *testing.T) {
	const limit = 256 << 10
	f := inMemory(t, store.WithSizeLimit(limit))
	events, err := series.New(f.db, series.Config{Budget: limit, KeyPrefix: "/series/events/"})
	require.NoError(t, err)
	report := func(name string) {
		e := sizedEvent(name, 1000)
		e.InvolvedObject.Namespace = e.Namespace
		_, err := events.Core().Create(t.Context(), e)
		require.NoError(t, err)
	}
	for _, name := range numbered(600) {
		report(name)
	}
	assert.Positive(t, events.Stats().Evicted)

	_, err = f.events.Create(t.Context(), sizedEvent("large", limit/2))
	require.NoError(t, err, "Events make room for it")
	kept := events.Stats().Events
	assert.Greater(t, kept, int64(50))
	_, err = events.Core().Get(t.Context(), "ns", "e00599")
	assert.NoError(t, err, "the newest goes last")

	_, err = f.events.Create(t.Context(), sizedEvent("too-large", limit/2))
	require.ErrorIs(t, err, store.ErrFull)
	assert.Equal(t, kept, events.Stats().Events, "none is evicted in vain")
}

// slowSync makes the commit, and not the encoding, what limits the writers, as a disk does.
type slowSync struct {
	log.Log
}

func (l slowSync) Append(g *record.Group) error {
	time.Sleep(10 * time.Millisecond)
	return l.Log.Append(g)
}

func withSlowSync(t *testing.T, resource store.Resource[*corev1.Event]) *fixture {
	t.Helper()
	db, err := access.Open(slowSync{log.NewMemory()}, objects.DefaultConfig())
	require.NoError(t, err)
	storetest.Cleanup(t, db)
	return &fixture{t: t, db: db, events: newCollection(t, db, resource)}
}

func TestWritersDoNotOutrunExpiry(t *testing.T) {
	for _, load := range []struct{ writers, batch int }{{4, 600}, {2000, 1}} {
		t.Run(fmt.Sprint(load), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				resource := eventResource()
				resource.TTL = time.Millisecond
				f := withSlowSync(t, resource)
				var writers sync.WaitGroup
				rounds := tier.Pick(4, 8, 60)
				for w := range load.writers {
					writers.Go(func() {
						for round := range rounds {
							assert.NoError(t, f.db.Transact(t.Context(), func(tx *store.Tx) (err error) {
								for i := 0; i < load.batch && err == nil; i++ {
									_, err = f.events.In(tx).Create(&corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: fmt.Sprint(w, "-", round, "-", i)}})
								}
								return err
							}))
						}
					})
				}
				writers.Wait()
				assert.LessOrEqual(t, f.db.Stats().Objects, int64(2*load.writers*load.batch), "at most two rounds are left")
			})
		})
	}
}

func TestTheCostOfAContendedKeyDoesNotGrowWithItsWriters(t *testing.T) {
	const writers, writes = 200, 3
	increments := map[string]func(f *fixture, ran func()) error{
		"Modify": func(f *fixture, ran func()) error {
			_, err := f.events.Modify(f.t.Context(), "ns", "a", func(e *corev1.Event) error { ran(); e.Count++; return nil })
			return err
		},
		"Transact": func(f *fixture, ran func()) error {
			return f.db.Transact(f.t.Context(), func(tx *store.Tx) error {
				ran()
				e, err := f.events.In(tx).Get("ns", "a")
				if err == nil {
					e.Count++
					_, err = f.events.In(tx).Update(e)
				}
				return err
			})
		},
	}
	for name, increment := range increments {
		for _, takes := range []time.Duration{0, 300 * time.Millisecond} {
			t.Run(fmt.Sprint(name, " of ", takes), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					f := withSlowSync(t, eventResource())
					f.create("a")
					before := f.get("a").Count
					var runs atomic.Int64
					var running sync.WaitGroup
					for range writers {
						running.Go(func() {
							for range writes {
								assert.NoError(t, increment(f, func() { runs.Add(1); time.Sleep(takes) }))
							}
						})
					}
					running.Wait()
					assert.Equal(t, before+writers*writes, f.get("a").Count)
					assert.Less(t, runs.Load(), int64(3*writers*writes))
					t.Logf("%.1f runs for each write", float64(runs.Load())/(writers*writes))
				})
			})
		}
	}
}

func TestASlowWriterIsNotStarvedByQuickOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := withSlowSync(t, eventResource())
		f.create("a")
		var quick sync.WaitGroup
		var stop atomic.Bool
		for range 5 {
			quick.Go(func() {
				for !stop.Load() {
					f.update("a")
				}
			})
		}
		time.Sleep(time.Second) // by now they take turns, and expect each to be brief
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		_, err := f.events.Modify(ctx, "ns", "a", func(e *corev1.Event) error {
			time.Sleep(time.Second)
			e.Message = "slow"
			return nil
		})
		assert.NoError(t, err)
		stop.Store(true)
		quick.Wait()
	})
}

func TestAWriterThatStallsInItsTurnHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, runs, release := inMemory(t), 0, make(chan struct{})
		f.create("a")
		var stalled sync.WaitGroup
		stalled.Go(func() {
			f.modify("a", func(e *corev1.Event) {
				runs++
				e.Message = "stalled"
				if runs <= 2 {
					f.update("a") // a conflict, and after two it has a turn
				} else {
					<-release
				}
			})
		})
		synctest.Wait()
		began := time.Now()
		f.update("a")
		assert.Less(t, time.Since(began), 3*time.Second)
		close(release)
		stalled.Wait()
		assert.Equal(t, "stalled", f.get("a").Message)
	})
}

func TestATransactionOutlastsItsSnapshot(t *testing.T) {
	f := inMemory(t)
	f.create("read", "written", "busy")
	transact := func(meanwhile func()) (runs int) {
		require.NoError(t, f.db.Transact(t.Context(), func(tx *store.Tx) error {
			runs++
			require.Less(t, runs, 5)
			read, err := f.events.In(tx).Get("ns", "read")
			require.NoError(t, err)
			meanwhile()
			f.compact(f.update("busy"))
			written, err := f.events.In(tx).Get("ns", "written")
			if err == nil {
				written.Message = read.ResourceVersion
				_, err = f.events.In(tx).Update(written)
			}
			return err
		}))
		assert.Equal(t, f.get("read").ResourceVersion, f.get("written").Message)
		return runs
	}
	assert.Equal(t, 1, transact(func() {}))
	assert.Equal(t, 2, transact(sync.OnceFunc(func() { f.update("read") })), "what it has read is still checked")
}

func TestStalledReadersKeepLittleOfWhatWasCompacted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count, size, watchers = 200, 100_000, 4
		f := inMemory(t, store.WithDecodedLimit(1), store.WithRing(1, 1))
		for _, name := range numbered(count) {
			_, err := f.events.Create(t.Context(), sizedEvent(name, size))
			require.NoError(t, err)
		}
		before := heapBytes()
		for range watchers {
			f.watch(options{})
			synctest.Wait()
			for _, name := range numbered(count) {
				f.update(name)
			}
			f.compact(f.db.Stats().Revision.String())
		}
		const each = 17*size + 2<<20 // its buffered events, and a chunk of records
		assert.Less(t, heapBytes()-before, int64(watchers*each))
	})
}
