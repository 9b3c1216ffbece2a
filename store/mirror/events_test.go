package mirror_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

// event began so many seconds after noon. All are of one series.
func event(name string, began int, count int32) *corev1.Event {
	first := time.Date(1999, 3, 1, 12, 0, began, 0, time.UTC)
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: "ns", Name: name},
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: "ns", Name: "web"},
		Type:           "Warning", Reason: "BackOff", Message: "restarting", Count: count,
		FirstTimestamp: metav1.NewTime(first), LastTimestamp: metav1.NewTime(first.Add(time.Duration(count) * time.Second)),
	}
}

// newerStyle gives e an eventTime and a series in place of its count.
func newerStyle(e *corev1.Event) *corev1.Event {
	e.EventTime, e.Action, e.ReportingController, e.ReportingInstance = metav1.MicroTime(e.FirstTimestamp), "Restart", "example.com/c", "one"
	if e.Count > 1 {
		e.Series = &corev1.EventSeries{Count: e.Count, LastObservedTime: metav1.MicroTime(e.LastTimestamp)}
	}
	e.Count, e.FirstTimestamp, e.LastTimestamp = 0, metav1.Time{}, metav1.Time{}
	return e
}

// report stores an Event as a reporter does, creating it again if it has gone.
func (c *cluster) report(e *corev1.Event) {
	c.t.Helper()
	client := c.client.CoreV1().Events("ns")
	_, err := client.Update(c.t.Context(), e, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = client.Create(c.t.Context(), e, metav1.CreateOptions{})
	}
	require.NoError(c.t, err)
}

func (c *cluster) forget(name string) {
	c.t.Helper()
	if err := c.client.CoreV1().Events("ns").Delete(c.t.Context(), name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		require.NoError(c.t, err)
	}
}

func newEventArchive(t *testing.T, db *store.DB, config series.Config, sources ...mirror.Source) (*mirror.Mirror[*corev1.Event], *series.Events) {
	t.Helper()
	m, events, err := mirror.NewEventArchive(db, config)
	require.NoError(t, err)
	follow(t, m, sources...)
	return m, events
}

// counts returns the count of each Event in the timeline, by source.
func counts(t *testing.T, events *series.Events) map[string][]int32 {
	t.Helper()
	timeline, err := events.Timeline(t.Context(), series.Query{})
	require.NoError(t, err)
	found := map[string][]int32{}
	for _, e := range timeline {
		source := mirror.OriginOf(e).Source
		found[source] = append(found[source], series.Count(e))
	}
	return found
}

func TestEventsFoldWithinASourceAndNeverAcross(t *testing.T) {
	for name, key := range map[string]func(*corev1.Event) string{"default key": nil, "one key for all": func(*corev1.Event) string { return "" }} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				east, west := newCluster(t, "east"), newCluster(t, "west")
				east.report(event("a", 0, 3))
				east.report(event("b", 10, 4))
				west.report(event("a", 0, 5))
				_, events := newEventArchive(t, openDB(t), series.Config{Key: key}, east.source(), west.source())
				pass(2 * time.Minute)
				assert.Equal(t, map[string][]int32{"east": {7}, "west": {5}}, counts(t, events))

				east.report(event("b", 10, 6))
				east.report(event("a", 0, 4))
				synctest.Wait()
				assert.Equal(t, map[string][]int32{"east": {10}, "west": {5}}, counts(t, events), "before the next fold")
			})
		})
	}
}

func TestEventsOutliveTheirSourceUntilTheArchivesTTL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east := newCluster(t, "east")
		east.report(event("a", 0, 3))
		_, events := newEventArchive(t, openDB(t), series.Config{TTL: 3 * time.Hour}, east.source())
		pass(179 * time.Minute)
		left, err := east.client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		assert.Empty(t, left.Items)
		assert.Equal(t, map[string][]int32{"east": {3}}, counts(t, events))
		pass(2 * time.Minute)
		assert.Empty(t, counts(t, events))
	})
}

func TestANameThatComesBackIsCountedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east := newCluster(t, "east")
		east.report(event("a", 0, 3))
		_, events := newEventArchive(t, openDB(t), series.Config{FoldInterval: time.Hour}, east.source())

		east.forget("a")
		east.report(event("a", 0, 4))
		settle()
		assert.Equal(t, map[string][]int32{"east": {4}}, counts(t, events), "its reporter went on counting")

		east.report(event("a", 1, 5))
		settle()
		assert.Equal(t, map[string][]int32{"east": {5}}, counts(t, events), "the same object, with its first time corrected")

		east.forget("a")
		east.report(event("a", 100, 1))
		settle()
		assert.Equal(t, map[string][]int32{"east": {5, 1}}, counts(t, events), "a new Event of the same name")
	})
}

func TestARelistBringsBackNoFoldedOrEvictedEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east, db := newCluster(t, "east"), openDB(t)
		m, events := newEventArchive(t, db, series.Config{Budget: 5000}, east.source())
		for i := range 20 {
			e := event(fmt.Sprint("e", i), i, 1)
			e.Reason = fmt.Sprint("Reason", i/2)
			east.report(e)
		}
		pass(2 * time.Minute)
		assert.Positive(t, events.Stats().Evicted)
		assert.Positive(t, events.Stats().Folded)

		before := head(db)
		east.unseen(func() {})
		settle()
		assert.EqualValues(t, 2, statusOf(t, m, "east").Lists)
		assert.Equal(t, before, head(db))
	})
}

// Reporters count on under a few names, whose Events expire and are created again,
// while two mirrors take turns, relist and fold.
func TestEventCountsStayExactUnderChurn(t *testing.T) {
	for seed := range uint64(tier.Pick(1, 4, 100)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				random, db, config := rand.New(rand.NewPCG(seed, 0)), openDB(t), series.Config{FoldInterval: 20 * time.Second}
				clusters := []*cluster{newCluster(t, "east"), newCluster(t, "west")}
				sources := []mirror.Source{clusters[0].source(), clusters[1].source()}
				_, events := newEventArchive(t, db, config, sources...)
				second, _ := newEventArchive(t, db, config, sources...)

				var own [2][10]int32
				want := map[string][]int32{"east": {0}, "west": {0}}
				for range 400 {
					i, n := random.IntN(2), random.IntN(len(own[0]))
					c, name := clusters[i], fmt.Sprint("e", n)
					occur := func() {
						own[i][n]++
						want[c.name][0]++
						if e := event(name, n, own[i][n]); i == 0 {
							c.report(e)
						} else {
							c.report(newerStyle(e))
						}
					}
					switch random.IntN(20) {
					case 0:
						pass(time.Minute) // what a source deletes before a mirror has seen it is lost
						c.forget(name)
					case 1:
						c.unseen(func() { c.forget(name); occur() })
					case 2:
						second.Unfollow(c.name)
						require.NoError(t, second.Follow(c.source()))
					case 3, 4, 5:
						time.Sleep(5 * time.Second)
					default:
						occur()
					}
				}
				pass(2 * time.Minute)
				assert.Equal(t, want, counts(t, events))
			})
		})
	}
}

func TestAnArchiveLeavesAPlainMirrorOfEventsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east, db := newCluster(t, "east"), openDB(t)
		east.report(event("a", 0, 1))
		east.report(event("b", 1, 1))
		plain, err := mirror.New(db, store.Resource[*corev1.Event]{APIVersion: "v1", Name: "events"})
		require.NoError(t, err)
		follow(t, plain, east.source())

		_, _, err = mirror.NewEventArchive(db, series.Config{})
		assert.ErrorContains(t, err, `written in "mirror" mode`)
		_, events := newEventArchive(t, db, series.Config{KeyPrefix: "/archive/events/"}, east.source())
		pass(2 * time.Minute)
		assert.Equal(t, map[string][]int32{"east": {2}}, counts(t, events))
		assert.Len(t, all(t, plain, metav1.ListOptions{}), 2)
	})
}

func withNote(note string, e *corev1.Event) *corev1.Event {
	e.Message = note
	return e
}

// noteRows describes the timeline by note, count and last time.
func noteRows(t *testing.T, events *series.Events) (rows []string) {
	t.Helper()
	timeline, err := events.Timeline(t.Context(), series.Query{})
	require.NoError(t, err)
	for _, e := range timeline {
		rows = append(rows, fmt.Sprintf("%s x%d %s", e.Message, series.Count(e), series.LastSeen(e).UTC().Format(time.TimeOnly)))
	}
	return rows
}

func TestAnArchiveFoldsOnlyTheSameNote(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east := newCluster(t, "east")
		east.report(withNote("no nodes", newerStyle(event("a", 0, 2))))
		east.report(withNote("too many pods", newerStyle(event("b", 120, 3))))
		east.report(withNote("too many pods", newerStyle(event("c", 180, 2))))
		_, events := newEventArchive(t, openDB(t), series.Config{}, east.source())
		pass(2 * time.Minute)
		assert.Equal(t, []string{"no nodes x2 12:00:02", "too many pods x5 12:03:02"}, noteRows(t, events))
	})
}

func TestAnArchiveKeepsEachMessageOfAPatchedEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east := newCluster(t, "east")
		east.report(withNote("A", event("survivor", 0, 1)))
		east.report(withNote("A", event("folded", 10, 2)))
		_, events := newEventArchive(t, openDB(t), series.Config{}, east.source())
		pass(2 * time.Minute)

		east.report(withNote("B", event("survivor", 0, 2)))
		east.report(withNote("C", event("folded", 10, 3)))
		settle()
		assert.Equal(t, []string{"B x1 12:00:02", "A x3 12:00:12", "C x1 12:00:13"}, noteRows(t, events))

		east.forget("folded")
		east.report(withNote("D", event("folded", 10, 4)))
		pass(2 * time.Minute)
		assert.Equal(t, []string{"B x1 12:00:02", "A x3 12:00:12", "C x1 12:00:13", "D x1 12:00:14"}, noteRows(t, events), "its reporter created it again")
	})
}

func TestAnArchiveThatFoldedNotesTogetherGoesOnTruthfully(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east, dir := newCluster(t, "east"), t.TempDir()
		storetest.CleanupDir(t, dir)
		archiveFor := func(config series.Config) []string {
			db, err := store.Open(dir)
			require.NoError(t, err)
			defer func() { require.NoError(t, db.Close()) }()
			_, events := newEventArchive(t, db, config, east.source())
			pass(2 * time.Minute)
			return noteRows(t, events)
		}
		east.report(withNote("no nodes", newerStyle(event("a", 0, 2))))
		east.report(withNote("too many pods", newerStyle(event("b", 120, 3))))
		require.Equal(t, []string{"no nodes x5 12:02:03"}, archiveFor(series.Config{Key: series.DefaultKey}))

		east.report(withNote("too many pods", newerStyle(event("b", 120, 5))))
		assert.Equal(t, []string{"no nodes x5 12:02:03", "too many pods x2 12:02:05"}, archiveFor(series.Config{}))
	})
}
