package store_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	clientfeatures "k8s.io/client-go/features"
	clientfeaturestesting "k8s.io/client-go/features/testing"
	clientcache "k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/store"
)

func TestSelectorTransitions(t *testing.T) {
	for _, selector := range []string{"type=Warning", "reason=Warning"} { // not indexed, and indexed
		f := inMemory(t)
		w := f.watch(options{FieldSelector: selector})
		f.create("a")
		f.modify("a", func(e *corev1.Event) { e.Type, e.Reason = "Warning", "Warning" })
		f.update("a")
		f.modify("a", func(e *corev1.Event) { e.Type, e.Reason = "Normal", "Normal" })

		expect(t, w, "ADDED a@3", "MODIFIED a@4")
		left := next(t, w)
		assert.Equal(t, "DELETED a@5", describe(left))
		assert.Equal(t, "Warning", left.Object.(*corev1.Event).Type, "it carries the previous content")
	}
}

func TestAWriteWakesOnlyTheWatchersItConcerns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := inMemory(t)
		for i := range 5000 {
			_, err := f.events.Watch(t.Context(), fmt.Sprint("other-", i), options{})
			require.NoError(t, err)
		}
		for _, opts := range []options{{FieldSelector: "metadata.name=other"}, {FieldSelector: "reason=Other"}, {LabelSelector: "app=other"}} {
			f.watch(opts)
			_, err := f.events.Watch(t.Context(), "", opts)
			require.NoError(t, err)
		}
		concerned := f.watch(options{})
		synctest.Wait()

		f.create("a")
		synctest.Wait()
		expect(t, concerned, "ADDED a@2")
		assert.EqualValues(t, 1, f.db.Stats().Wakeups)
	})
}

func TestAQuietWatchOutlivesCompaction(t *testing.T) {
	for _, selector := range []string{"metadata.name=quiet", "reason=Quiet"} {
		synctest.Test(t, func(t *testing.T) {
			f := inMemory(t, store.WithRing(4, 1<<20))
			w := f.watch(options{FieldSelector: selector})
			version := f.create(numbered(100)...)
			synctest.Wait()
			f.compact(version)

			quiet := newEvent("ns", "quiet")
			quiet.Reason = "Quiet"
			_, err := f.events.Create(t.Context(), quiet)
			require.NoError(t, err)
			f.create("a", "b", "c", "d", "e")
			expect(t, w, "ADDED quiet@102")
		})
	}
}

func TestAWatchThatCompactionOvertakesEndsWith410AndNoGap(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		w, names := f.watchFrom("1"), numbered(1000)
		f.compact(f.create(names...))
		for _, want := range added(names, 2) {
			got := describe(next(t, w))
			if got != want {
				assert.Equal(t, "ERROR 410", got)
				break
			}
		}
		expect(t, w, closed)
	}, store.WithRing(8, 1<<20))
}

func TestEachWayThatAWatchEnds(t *testing.T) {
	for name, end := range map[string]func(*fixture, watch.Interface, context.CancelFunc){
		"Stop":    func(_ *fixture, w watch.Interface, _ context.CancelFunc) { w.Stop(); w.Stop() },
		"cancel":  func(_ *fixture, _ watch.Interface, cancel context.CancelFunc) { cancel() },
		"timeout": func(*fixture, watch.Interface, context.CancelFunc) { time.Sleep(time.Minute) },
		"Close":   func(f *fixture, _ watch.Interface, _ context.CancelFunc) { require.NoError(f.t, f.db.Close()) },
	} {
		for _, unread := range []int{0, 100} {
			t.Run(fmt.Sprint(name, "/", unread), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					f := inMemory(t)
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					w, err := f.events.Watch(ctx, "ns", options{TimeoutSeconds: new(int64(60))})
					require.NoError(t, err)
					f.create(numbered(unread)...)
					synctest.Wait()

					end(f, w, cancel)
					synctest.Wait()
					assert.Zero(t, f.db.Stats().Watchers)
					for event := range w.ResultChan() {
						assert.Equal(t, watch.Added, event.Type)
					}
				})
			})
		}
	}
}

func TestAWatchWithAnEndedContextIsJustClosed(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	w, err := inMemory(t).events.Watch(ctx, "ns", options{})
	require.NoError(t, err)
	expect(t, w, closed)
}

func TestABookmarkComesJustBeforeTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, began := inMemory(t), time.Now()
		w := f.watch(options{AllowWatchBookmarks: true, TimeoutSeconds: new(int64(10))})
		future := f.watch(options{AllowWatchBookmarks: true, TimeoutSeconds: new(int64(10)), ResourceVersion: "99"})
		expect(t, w, "BOOKMARK @1")
		assert.Equal(t, 8*time.Second, time.Since(began))
		expect(t, w, closed)
		assert.Equal(t, 10*time.Second, time.Since(began))
		expect(t, future, closed)
	})
}

// countingLists tells which way an informer took.
type countingLists struct {
	store.ListWatch[*corev1.Event]
	lists atomic.Int32
}

func (c *countingLists) ListWithContext(ctx context.Context, opts options) (runtime.Object, error) {
	c.lists.Add(1)
	return c.ListWatch.ListWithContext(ctx, opts)
}

func TestAnInformerSyncsAndFollows(t *testing.T) {
	for name, c := range map[string]struct {
		watchList bool
		lists     int32
	}{"list then watch": {false, 3}, "WatchList": {true, 0}} {
		t.Run(name, func(t *testing.T) {
			clientfeaturestesting.SetFeatureDuringTest(t, clientfeatures.WatchListClient, c.watchList)
			synctest.Test(t, func(t *testing.T) {
				f := inMemory(t)
				f.create(numbered(1200)...) // three of the informer's pages
				source := &countingLists{ListWatch: f.events.ListWatch("")}
				informer := clientcache.NewSharedIndexInformer(source, &corev1.Event{}, 0, nil)
				go informer.RunWithContext(t.Context())
				require.True(t, clientcache.WaitForCacheSync(t.Context().Done(), informer.HasSynced))
				assert.Len(t, informer.GetStore().List(), 1200)

				f.delete("e00000")
				time.Sleep(time.Hour) // through several watch timeouts and compactions
				f.update("e00001")
				f.create("new")
				synctest.Wait()

				var cached []string
				for _, obj := range informer.GetStore().List() {
					cached = append(cached, brief(obj.(*corev1.Event))...)
				}
				assert.ElementsMatch(t, brief(f.list(options{}).Items...), cached)
				assert.Equal(t, c.lists, source.lists.Load())
			})
		})
	}
}
