package mirror_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

// scene is a mirror of a simulated source.
type scene struct {
	*connection
	t *testing.T
	m *mirror.Mirror[*corev1.ConfigMap]

	watchFault atomic.Pointer[fault] // of each watch
	listFault  atomic.Pointer[fault]
}

// inBothModes runs a test in a bubble, with a plain mirror and with an archive. Neither follows yet.
func inBothModes(t *testing.T, traits traits, test func(*testing.T, *scene), options ...store.Option) {
	for _, mode := range []string{"mirror", "archive"} {
		t.Run(mode, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &scene{t: t}
				s.connection = &connection{simulated: newSimulated(traits), faultFor: s.currentFault}
				if mode == "archive" {
					s.m = newArchive(t, openDB(t, options...), mirror.Retention{})
				} else {
					s.m = newMirror(t, openDB(t, options...))
				}
				test(t, s)
			})
		})
	}
}

func (s *scene) currentFault(watching bool) fault {
	f := s.listFault.Load()
	if watching {
		f = s.watchFault.Load()
	}
	if f == nil {
		return fault{}
	}
	return *f
}

func (s *scene) start() {
	require.NoError(s.t, s.m.Follow(s.source()))
	synctest.Wait()
}

func (s *scene) stop() {
	synctest.Wait()
	s.m.Unfollow("east")
}

func (s *scene) status() mirror.Status {
	return statusOf(s.t, s.m, "east")
}

func (s *scene) requireInSync() {
	s.t.Helper()
	got, want := contents(s.t, s.m), s.contents()
	require.Len(s.t, got, len(want))
	require.Equal(s.t, want, got)
	require.NoError(s.t, s.status().Err)
}

func numbered(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("n%04d", i))
	}
	return names
}

func TestAStaleWatchLeadsToAListHoweverTheSourceSaysSo(t *testing.T) {
	for name, answer := range map[string]staleAnswer{
		"it just closes": justCloses, "410 event": expiredEvent, "410 response": goneResponse,
		"500 event": internalErrorEvent, "500 response": internalErrorResponse,
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, traits{whenStale: answer}, func(t *testing.T, s *scene) {
				s.set("1", "a")
				s.start()
				s.compact()
				s.set("1", "b")
				settle()
				s.requireInSync()
				assert.EqualValues(t, 2, s.status().Lists)
			})
		})
	}
}

func TestAnErrorAtOnePositionLeadsToAList(t *testing.T) {
	inBothModes(t, traits{}, func(_ *testing.T, s *scene) {
		s.set("1", "a")
		s.start()
		s.deleteCorrupt("a")
		s.set("1", "b")
		settle()
		s.requireInSync()
	})
}

func TestAFailureThatSaysNothingOfThePositionCostsNoList(t *testing.T) {
	overloaded := apierrors.NewTooManyRequests("slow down", 1)
	for name, c := range map[string]struct {
		watch, list *fault
		lasts       time.Duration
	}{
		"refused":          {&fault{err: errRefused}, nil, time.Minute},
		"429 response":     {&fault{err: overloaded}, nil, time.Minute},
		"429 event":        {&fault{extra: errorEvent(overloaded)}, nil, time.Minute},
		"all is down":      {&fault{closes: true}, &fault{err: errors.New("no route")}, time.Minute},
		"one watch closes": {&fault{closes: true}, nil, 150 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, traits{}, func(t *testing.T, s *scene) {
				s.start()
				settle()
				s.watchFault.Store(c.watch)
				s.listFault.Store(c.list)
				s.cutWatches()
				synctest.Wait()
				s.set("1", "a")
				pass(c.lasts)
				require.Error(t, s.status().Err)

				s.watchFault.Store(nil)
				s.listFault.Store(nil)
				pass(time.Minute)
				s.requireInSync()
				assert.EqualValues(t, 1, s.status().Lists)
			})
		})
	}
}

func TestARebuiltSourceIsNoticedOnReconnecting(t *testing.T) {
	for name, c := range map[string]struct {
		traits
		passesAfter time.Duration
	}{
		"it soon passes the position":  {traits{}, 5 * time.Second},
		"its watches are short":        {traits{watchLasts: 20 * time.Second}, time.Hour},
		"its watches last a minute":    {traits{watchLasts: time.Minute, bookmarks: true}, 20 * time.Second},
		"its versions are not numbers": {traits{opaque: true}, 5 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, c.traits, func(_ *testing.T, s *scene) {
				s.set("old", "a", "b")
				s.start()
				settle()
				s.rebuild()
				s.set("new", "b", "c")
				pass(c.passesAfter)
				s.passOldVersions()
				s.set("new", "d")
				pass(2 * time.Minute)
				s.requireInSync()
			})
		})
	}
}

func TestARebuiltSourceThatHasPassedThePositionIsNoticedByItsObjects(t *testing.T) {
	inBothModes(t, traits{}, func(_ *testing.T, s *scene) {
		s.set("old", "a", "b")
		s.start()
		s.stop()
		s.rebuild()
		s.set("new", "b", "c")
		s.passOldVersions()
		s.start()
		settle()
		s.requireInSync()
	})
}

func TestARestartDoesNotForgetThatASourceWasRebuilt(t *testing.T) {
	inBothModes(t, traits{}, func(_ *testing.T, s *scene) {
		s.set("old", "a")
		s.start()
		s.stop()
		s.rebuild()
		s.start()
		s.stop()
		s.passOldVersions()
		s.start()
		settle()
		s.requireInSync()
	})
}

func TestARebuiltAPIServerIsNoticedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, rebuilt := newCluster(t, "east"), newCluster(t, "east")
		for i := range 20 {
			old.report(event("a", 0, int32(i+1)))
		}
		rebuilt.report(event("b", 100, 1))
		m, events := newEventArchive(t, openDB(t), series.Config{}, old.source())
		m.Unfollow("east")
		follow(t, m, old.source())
		assert.Zero(t, statusOf(t, m, "east").Lists, "the same cluster")

		m.Unfollow("east")
		began := time.Now()
		follow(t, m, rebuilt.source())
		assert.Equal(t, map[string][]int32{"east": {20, 1}}, counts(t, events))
		assert.Less(t, time.Since(began), time.Second)
	})
}

func TestARestartAmongDeletionsOfOneVersionLeavesNoGhosts(t *testing.T) {
	inBothModes(t, traits{}, func(t *testing.T, s *scene) {
		names := numbered(100)
		s.set("1", names...)
		s.watchFault.Store(&fault{after: 36, hangs: true})
		s.start()
		s.delete(names...)
		s.stop()
		require.Len(t, contents(t, s.m), 64)

		s.watchFault.Store(nil)
		s.start()
		s.requireInSync()
		assert.Zero(t, s.status().Lists)
		assert.Len(t, history(t, s.m, ""), 200, "no change is stored twice")
	})
}

func TestAWatchCutAmongChangesOfOneVersionLosesNone(t *testing.T) {
	for name, change := range map[string]func(*scene){
		"deletions": func(s *scene) { s.delete(numbered(5)...) },
		"updates":   func(s *scene) { s.set("2", numbered(5)...) },
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, traits{}, func(_ *testing.T, s *scene) {
				s.set("1", numbered(5)...)
				s.watchFault.Store(&fault{after: 2, closes: true})
				s.start()
				s.watchFault.Store(nil)
				change(s)
				settle()
				s.requireInSync()
			})
		})
	}
}

func TestTheInitialEventsOfAWatchFromZeroAreNoPosition(t *testing.T) {
	inBothModes(t, traits{startsAtZero: true}, func(_ *testing.T, s *scene) {
		s.watchFault.Store(&fault{delay: time.Second, after: 1, closes: true})
		s.start()
		s.watchFault.Store(nil)
		s.set("1", "b")
		s.set("1", "a")
		settle()
		s.requireInSync()
	})
}

func TestAListWhosePagesAlwaysExpireIsAskedForWhole(t *testing.T) {
	inBothModes(t, traits{maxPage: 2, tokensExpire: true}, func(_ *testing.T, s *scene) {
		s.set("1", numbered(5)...)
		s.start()
		settle()
		s.requireInSync()
	})
}

func TestATableIsNotTakenForAnEmptyList(t *testing.T) {
	inBothModes(t, traits{}, func(t *testing.T, s *scene) {
		s.set("1", "a")
		s.start()
		s.listFault.Store(&fault{list: &unstructured.UnstructuredList{Object: table}})
		s.compact()
		settle()
		assert.Len(t, contents(t, s.m), 1)
		assert.ErrorContains(t, s.status().Err, "Table")
	})
}

func TestAnObjectReplacedWithNoDeletionLeavesNoGhost(t *testing.T) {
	for name, then := range map[string]func(*scene){"it stays": func(*scene) {}, "it is deleted": func(s *scene) { s.delete("a") }} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, traits{}, func(_ *testing.T, s *scene) {
				s.set("old", "a")
				s.start()
				s.deleteSilently("a")
				s.set("new", "a")
				then(s)
				settle()
				s.requireInSync()
			})
		})
	}
}

func TestASourceThatBreaksEveryWatchIsNotListedWithoutPause(t *testing.T) {
	inBothModes(t, traits{}, func(t *testing.T, s *scene) {
		s.watchFault.Store(&fault{after: 1, extra: watch.Event{Type: watch.Added, Object: &corev1.Pod{}}})
		s.start()
		for i := range 120 {
			s.set(fmt.Sprint(i), "a")
			pass(500 * time.Millisecond)
		}
		assert.Less(t, s.status().Lists, int64(12))
		pass(time.Minute)
		assert.Equal(t, s.contents(), contents(t, s.m))
	})
}

func TestAFullStoreGetsToTheDeletions(t *testing.T) {
	objects := tier.Pick(125, 1000, 5000)
	for name, away := range map[string]bool{"while watching": false, "while listing": true} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, traits{}, func(t *testing.T, s *scene) {
				if !away {
					s.start()
				}
				names := numbered(objects)
				for _, name := range names {
					s.set("1"+strings.Repeat(" ", 1000), name)
				}
				if away {
					s.start()
				}
				settle()
				require.ErrorIs(t, s.status().Err, store.ErrFull)
				require.NotEmpty(t, contents(t, s.m))

				for _, name := range names {
					s.delete(name)
				}
				pass(2 * time.Minute)
				s.requireInSync()
			}, store.WithSizeLimit(int64(objects)<<20/1000))
		})
	}
}

func TestAnObjectThatDoesNotFitHoldsUpNoOther(t *testing.T) {
	inBothModes(t, traits{}, func(t *testing.T, s *scene) {
		s.set("1", "c", "d")
		s.start()
		s.set(strings.Repeat("x", 60_000), "a")
		s.set("2", "b", "c")
		s.delete("d")
		pass(time.Minute)
		want := s.contents()
		delete(want, "a")
		assert.Equal(t, want, contents(t, s.m))
		assert.ErrorIs(t, s.status().Err, store.ErrFull)

		s.set("small", "a")
		pass(time.Minute)
		s.requireInSync()
	}, store.WithSizeLimit(50_000))
}

func TestAFullArchiveOfEventsKeepsItsPosition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east, db := newCluster(t, "east"), openDB(t, store.WithSizeLimit(50_000))
		m, events := newEventArchive(t, db, series.Config{}, east.source())
		ballast := newMirror(t, db).Collection()
		require.NoError(t, errorOf(ballast.Create(t.Context(), configMap("ballast", strings.Repeat("x", 48_500)))))
		large := event("a", 0, 3)
		large.Annotations = map[string]string{"padding": strings.Repeat("x", 3000)}
		east.report(large)
		east.forget("a")
		pass(2 * time.Minute)
		require.ErrorIs(t, statusOf(t, m, "east").Err, store.ErrFull)

		require.NoError(t, errorOf(ballast.Delete(t.Context(), "ns", "ballast", nil)))
		pass(2 * time.Minute)
		assert.Equal(t, map[string][]int32{"east": {3}}, counts(t, events))
	})
}

func TestTheLastFailureStaysUntilAWatchWorks(t *testing.T) {
	inBothModes(t, traits{watchLasts: 500 * time.Millisecond}, func(t *testing.T, s *scene) {
		s.start()
		pass(time.Second)
		for range 50 {
			require.ErrorContains(t, s.status().Err, "ended as soon as it began")
			pass(100 * time.Millisecond)
		}
	})
}

func TestASkippedChangeShowsUntilAListStoresEverything(t *testing.T) {
	inBothModes(t, traits{}, func(t *testing.T, s *scene) {
		s.start()
		s.set(strings.Repeat("x", 5000), "a")
		s.stop()
		s.start()
		settle()
		assert.True(t, s.status().Incomplete)
		assert.Zero(t, s.status().Lists)

		s.delete("a")
		s.compact()
		settle()
		assert.False(t, s.status().Incomplete)
	}, store.WithObjectLimit(2000))
}

func TestAListWithNoVersionIsStoredAndReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		list, m := emptyList("", ""), newMirror(t, openDB(t))
		list.Items = []corev1.ConfigMap{*configMap("a", "1")}
		require.NoError(t, m.Follow(answering(list, silence)))
		settle()
		assert.Equal(t, map[string]string{"odd.a": "1"}, values(t, m))
		assert.ErrorContains(t, statusOf(t, m, "odd").Err, "no resourceVersion")
	})
}

// skewedClock is the time of a synctest bubble, set ahead by so much.
type skewedClock struct {
	ahead atomic.Int64
}

func (c *skewedClock) Now() time.Time                         { return time.Now().Add(time.Duration(c.ahead.Load())) }
func (c *skewedClock) After(d time.Duration) <-chan time.Time { return time.After(d) }

const year = 365 * 24 * time.Hour

func TestAClockThatIsSetBackKeepsNoMirrorBlocked(t *testing.T) {
	clock := &skewedClock{}
	inBothModes(t, traits{}, func(_ *testing.T, s *scene) {
		s.start()
		clock.ahead.Store(int64(year))
		s.set(strings.Repeat("x", 60_000), "a")
		s.set("small", "a")
		pass(time.Second)
		clock.ahead.Store(0)
		pass(time.Minute)
		s.requireInSync()
	}, store.WithSizeLimit(50_000), store.WithClock(clock))
}

func TestAClockThatIsSetBackKeepsNoMirrorOnStandby(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock, source := &skewedClock{}, newSimulated(traits{maxPage: 1})
		clock.ahead.Store(int64(year))
		db := openDB(t, store.WithClock(clock))
		source.set("1", numbered(3)...)
		slowBy := func(delay time.Duration) mirror.Source {
			return (&connection{simulated: source, faultFor: func(bool) fault { return fault{delay: delay} }}).source()
		}
		first, second := newMirror(t, db), newMirror(t, db)
		require.NoError(t, errors.Join(first.Follow(slowBy(2*time.Second)), second.Follow(slowBy(3*time.Second))))
		pass(3500 * time.Millisecond)
		first.Close() // within its list
		require.Equal(t, mirror.Standby, statusOf(t, second, "east").State)

		clock.ahead.Store(0)
		pass(time.Minute)
		assert.Equal(t, source.contents(), contents(t, second))
	})
}
