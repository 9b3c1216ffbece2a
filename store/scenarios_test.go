package store_test

import (
	"fmt"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	clientcache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// Each test here is a fault that the users of some other store have met.

// added describes the creation of the names, from the given version on.
func added(names []string, firstVersion int) []string {
	events := make([]string, len(names))
	for i, name := range names {
		events[i] = fmt.Sprintf("ADDED %s@%d", name, firstVersion+i)
	}
	return events
}

func TestAMatchChoosesASnapshotAndFiltersNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		r := f.create("a", "b")
		f.create("c")
		assert.Equal(t, []string{"a@2", "b@3", "c@4"}, brief(f.list(options{ResourceVersion: r, ResourceVersionMatch: notOlderThan}).Items...))
		assert.Equal(t, []string{"a@2", "b@3"}, brief(f.list(options{ResourceVersion: r, ResourceVersionMatch: exact}).Items...))

		var since []string
		for change, err := range f.events.Changes(t.Context(), "ns", r) {
			require.NoError(t, err)
			since = append(since, brief(change.Object)...)
		}
		assert.Equal(t, []string{"c@4"}, since)

		_, err := f.events.List(t.Context(), "ns", options{ResourceVersion: "0", ResourceVersionMatch: exact})
		assert.True(t, apierrors.IsInvalid(err))
	})
}

func TestNoCallerCanAlterWhatAnotherSees(t *testing.T) {
	spoil := func(e *corev1.Event) {
		e.ResourceVersion = "spoilt"
		e.Labels["app"] = "spoilt"
	}
	onBoth(t, func(t *testing.T, f *fixture) {
		first, second, third := f.watchFrom("1"), f.watchFrom("1"), f.watchFrom("1")
		var spoiler sync.WaitGroup
		spoiler.Go(func() { spoil((<-first.ResultChan()).Object.(*corev1.Event)) })

		given := newEvent("ns", "a")
		given.Labels = map[string]string{"app": "web"}
		created, err := f.events.Create(t.Context(), given)
		require.NoError(t, err)
		assert.Empty(t, given.UID, "the argument is untouched")
		seen := []*corev1.Event{next(t, second).Object.(*corev1.Event)}
		spoiler.Wait()

		spoil(given)
		spoil(created)
		spoil(f.get("a"))
		spoil(f.list(options{}).Items[0])
		for e, err := range f.events.All(t.Context(), "ns", options{}) {
			require.NoError(t, err)
			spoil(e)
		}
		for change, err := range f.events.Changes(t.Context(), "ns", "") {
			require.NoError(t, err)
			spoil(change.Object)
		}

		for _, e := range append(seen, next(t, third).Object.(*corev1.Event), f.get("a"), f.list(options{}).Items[0]) {
			assert.Equal(t, "2", e.ResourceVersion)
			assert.Equal(t, "web", e.Labels["app"])
		}
	})
}

func TestClientGoCanOrderVersionsAcrossNineToTen(t *testing.T) {
	f := inMemory(t)
	backing := clientcache.NewStore(clientcache.MetaNamespaceKeyFunc)
	mutations := clientcache.NewIntegerResourceVersionMutationCache(klog.Background(), backing, nil, time.Hour, true)
	f.create("a")
	for range 12 {
		before := f.get("a")
		f.update("a")
		after := f.get("a")

		order, err := resourceversion.CompareResourceVersion(before.ResourceVersion, after.ResourceVersion)
		require.NoError(t, err)
		assert.Equal(t, -1, order)

		require.NoError(t, backing.Add(before))
		mutations.Mutation(after)
		newest, _, err := mutations.GetByKey("ns/a")
		require.NoError(t, err)
		assert.Same(t, after, newest)
	}
}

func TestAWatchFromAListMissesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		empty := f.list(options{})
		assert.Equal(t, "1", empty.ResourceVersion)
		assert.NotNil(t, empty.Items)

		f.create("a", "c")
		r := f.list(options{}).ResourceVersion
		f.delete("a")
		f.create("b")
		f.update("c")
		expect(t, f.watchFrom(r), "DELETED a@4", "ADDED b@5", "MODIFIED c@6")
		expect(t, f.watchFrom(empty.ResourceVersion), "ADDED a@2", "ADDED c@3", "DELETED a@4", "ADDED b@5", "MODIFIED c@6")
	})
}

func TestAnUnreadWatchBlocksNobodyAndLosesNothing(t *testing.T) {
	tier.SkipIfShort(t)
	onBoth(t, func(t *testing.T, f *fixture) {
		w, names := f.watchFrom("1"), numbered(10_000)
		f.create(names...)
		expect(t, w, added(names, 2)...)
		assert.Positive(t, f.db.Stats().RingMisses)
	})
}

func TestWatchesThatRaceWithCreatesSeeEachObjectOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		names := numbered(1000)
		var watchers sync.WaitGroup
		for i, name := range names {
			if i%20 == 0 {
				watchers.Go(func() {
					w, err := f.events.Watch(t.Context(), "ns", options{})
					if !assert.NoError(t, err) {
						return
					}
					var seen []string
					for event := range w.ResultChan() {
						if event.Type != watch.Added {
							break
						}
						seen = append(seen, describe(event))
					}
					assert.Equal(t, added(names, 2), seen)
				})
			}
			f.create(name)
		}
		require.Eventually(t, func() bool { return f.db.Stats().Watchers == 50 }, patience, time.Millisecond)
		f.delete(names[0])
		watchers.Wait()
	})
}

func TestAWatchReachesBackPastTheRing(t *testing.T) {
	f := onDisk(t, store.WithRing(8, 1<<20))
	r, names := f.create("first"), numbered(20)
	f.create(names...)
	expect(t, f.watchFrom(r), added(names, 3)...)
	f.reopen()
	expect(t, f.watchFrom(r), added(names, 3)...)
}

func TestAWatchBelowTheFloorGets410BeforeAnyData(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		f.create(numbered(60)...)
		f.compact("50")
		expect(t, f.watchFrom("10"), "ERROR 410", closed)
	})
}

func TestCompactingAtADeletionHidesNoDeletion(t *testing.T) {
	f := onDisk(t)
	before := f.create("k")
	r := f.delete("k")
	f.create("k")
	f.compact(r)
	for range 2 {
		expect(t, f.watchFrom(before), "ERROR 410", closed)
		expect(t, f.watchFrom(r), "ADDED k@4")
		f.reopen()
	}
}

func TestABookmarkNeverOvertakesAChange(t *testing.T) {
	for name, selector := range map[string]string{"plain": "", "indexed": "reason="} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := inMemory(t, store.WithBookmarkInterval(time.Millisecond), store.WithRing(50, 1<<20))
				w := f.watch(options{ResourceVersion: "1", AllowWatchBookmarks: true, FieldSelector: selector})
				const writes = 1000
				go func() {
					for i, name := range numbered(writes) {
						if i%100 >= 90 { // bursts, between which the reader catches up
							time.Sleep(20 * time.Millisecond)
						}
						_, err := f.events.Create(t.Context(), newEvent("ns", name))
						assert.NoError(t, err)
					}
				}()

				latest, bookmarks := 1, 0
				for latest < 1+writes {
					time.Sleep(time.Millisecond)
					event := next(t, w)
					if event.Type == watch.Bookmark {
						bookmarks++
					} else {
						latest++
					}
					require.Equal(t, strconv.Itoa(latest), event.Object.(*corev1.Event).ResourceVersion, event.Type)
				}
				assert.Greater(t, bookmarks, 10)
			})
		})
	}
}

func TestAnIdleWatchGetsBookmarksAtTheHead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := inMemory(t)
		plain := f.watch(options{AllowWatchBookmarks: true})
		indexed := f.watch(options{AllowWatchBookmarks: true, FieldSelector: "reason=Killing"})
		unasked := f.watch(options{})
		_, err := f.events.Create(t.Context(), newEvent("elsewhere", "a"))
		require.NoError(t, err)

		time.Sleep(time.Minute)
		expect(t, plain, "BOOKMARK @2")
		expect(t, indexed, "BOOKMARK @2")
		synctest.Wait()
		assert.Empty(t, unasked.ResultChan())
	})
}

func TestATTLKeepsItsDeadlineAcrossARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, dir: t.TempDir(), resource: eventResource()}
		f.resource.TTL = time.Minute
		began := time.Now()
		f.open().create("a", "b")

		time.Sleep(40 * time.Second)
		f.reopen()
		w := f.watchFrom("3")
		time.Sleep(10 * time.Second)
		f.update("b")
		f.modify("a", func(*corev1.Event) {}) // no change, so no new deadline

		expect(t, w, "MODIFIED b@4", "DELETED a@5")
		assert.Equal(t, 60*time.Second, time.Since(began))
		assert.Equal(t, "DELETED b@6", describe(<-w.ResultChan()))
		assert.Equal(t, 110*time.Second, time.Since(began))
	})
}

func TestPausedWatchersCatchUpAndSlowNobody(t *testing.T) {
	f := inMemory(t, store.WithRing(1024, 1<<20))
	names, watchers := numbered(tier.Pick(2000, 2500, 5000)), tier.Pick(20, 100, 1000)
	var running, paused sync.WaitGroup
	resume := make(chan struct{})
	for i := range watchers {
		w := f.watchFrom("1")
		readAll := func() {
			for _, name := range names {
				e, _ := (<-w.ResultChan()).Object.(*corev1.Event)
				if e == nil || e.Name != name {
					assert.Fail(t, "wrong event", "watcher %d got %v in place of %s", i, e, name)
					return
				}
			}
		}
		if i%10 == 0 {
			paused.Go(func() { <-resume; readAll() })
		} else {
			running.Go(readAll)
		}
	}
	f.create(names...)
	running.Wait() // so neither they nor the writer waited for the paused ones
	close(resume)
	paused.Wait()
	assert.EqualValues(t, watchers, f.db.Stats().Watchers)
}
