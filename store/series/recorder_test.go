package series_test

import (
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/series"
)

var (
	_ events.EventRecorder          = (*series.Recorder)(nil)
	_ events.AnnotatedEventRecorder = (*series.Recorder)(nil)
)

func backOff(r events.EventRecorder, times int) {
	for range times {
		r.Eventf(web, nil, "Warning", "BackOff", "Restart", "restarting")
	}
}

func TestNoSeriesThenTwoThenThreeThenAThousandMore(t *testing.T) {
	f := onDisk(t, series.Config{})
	r := f.recorder()
	backOff(r, 1)
	first := f.only()
	assert.Nil(t, first.Series)
	backOff(r, 1)
	assert.EqualValues(t, 2, f.only().Series.Count)
	backOff(r, 1)
	require.NoError(t, r.Flush(t.Context()))
	assert.EqualValues(t, 3, f.only().Series.Count)

	var reporters sync.WaitGroup
	for range 1000 {
		reporters.Go(func() { backOff(r, 1) })
	}
	reporters.Wait()
	require.NoError(t, r.Close())
	assert.EqualValues(t, 1003, f.only().Series.Count)
	assert.Equal(t, first.EventTime, f.only().EventTime)

	asV1 := series.ToV1(f.only())
	asV1.Name, asV1.ResourceVersion = asV1.Name+"-copy", ""
	f.createV1(asV1) // what it writes is valid under the stricter API
}

func TestRepeatsAndAnotherWarningSurviveAReopenAndGoOn(t *testing.T) {
	f := onDisk(t, series.Config{})
	r := f.recorder()
	backOff(r, 100)
	r.Eventf(web, nil, "Warning", "Unhealthy", "Probe", "no answer")
	require.NoError(t, r.Close())
	f.reopen()
	assert.Equal(t, map[string]int32{"BackOff": 100, "Unhealthy": 1}, f.countsBy(byReason))

	r = f.recorder()
	backOff(r, 5)
	require.NoError(t, r.Close())
	assert.Len(t, f.all(), 2)
	assert.EqualValues(t, 105, f.countsBy(byReason)["BackOff"])
}

func TestLaterOccurrencesAreWrittenOnceAnIntervalAndNoLater(t *testing.T) {
	for _, gap := range []time.Duration{7 * time.Millisecond, 700 * time.Millisecond, 1300 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			f := inMemory(t, series.Config{})
			r := f.recorder()
			var times []time.Time
			for began := time.Now(); time.Since(began) < 10*time.Second; time.Sleep(gap) {
				backOff(r, 1)
				times = append(times, time.Now())
			}
			time.Sleep(time.Second)
			synctest.Wait()

			stored, lastWrite := 0, time.Time{}
			for change, err := range f.events.Core().Changes(t.Context(), "", "") {
				require.NoError(t, err)
				assert.LessOrEqual(t, change.Time.Sub(times[stored]), time.Second, "how long an occurrence waited")
				if stored >= 2 {
					assert.GreaterOrEqual(t, change.Time.Sub(lastWrite), time.Second)
					lastWrite = change.Time
				}
				stored = int(series.Count(change.Object))
				assert.WithinDuration(t, times[stored-1], series.LastSeen(change.Object), 0)
			}
			assert.Len(t, times, stored)
		})
	}
}

func TestASynchronousCallSurvivesACrash(t *testing.T) {
	f := onDisk(t, series.Config{})
	r := f.recorder()
	for range 10 {
		require.NoError(t, r.Record(t.Context(), series.Occurrence{Regarding: web, Type: "Normal", Reason: "Paid", Action: "Charge"}))
	}
	image := &fixture{t: t, dir: t.TempDir()}
	require.NoError(t, os.CopyFS(image.dir, os.DirFS(f.dir)))
	assert.EqualValues(t, 10, series.Count(image.open().only()))
}

func TestWhatMakesASeries(t *testing.T) {
	changed := web.DeepCopy()
	changed.ResourceVersion = "99"
	report := func(f *fixture) {
		r := f.recorder()
		r.AnnotatedEventf(web, nil, map[string]string{"try": "1"}, "Warning", "BackOff", "Restart", "try %d", 1)
		r.Eventf(changed, nil, "Warning", "BackOff", "Restart", "try %d", 2)
		r.Legacy().Eventf(web, "Warning", "BackOff", "try %d", 3)
		r.Legacy().Eventf(changed, "Warning", "BackOff", "try %d", 3)
		r.Legacy().Event(web, "Warning", "BackOff", "100%")
		require.NoError(t, r.Close())
	}
	byNote := func(e *corev1.Event) string { return fmt.Sprint(e.Message, " ", e.Count, " ", e.Annotations) }

	f := inMemory(t, series.Config{})
	report(f)
	assert.Equal(t, map[string]int32{"try 1 0 map[try:1]": 2, "try 3 2 map[]": 2, "100% 1 map[]": 1}, f.countsBy(byNote))

	f = inMemory(t, series.Config{Key: func(e *corev1.Event) string { return series.DefaultKey(e) + e.Message }})
	report(f)
	assert.Len(t, f.all(), 4)
}

func TestAwkwardSubjectsAndNotesAreStored(t *testing.T) {
	f := inMemory(t, series.Config{})
	role := &corev1.ObjectReference{Kind: "ClusterRole", Name: "system:" + strings.Repeat("x", 300)}
	f.recorder().Eventf(role, (*corev1.Pod)(nil), "Normal", "Synced", "Sync", "x%s", strings.Repeat("é", 1000))

	event := f.only()
	assert.Equal(t, "default", event.Namespace)
	assert.Len(t, event.Message, 1023)
	assert.True(t, utf8.ValidString(event.Message))
}

func TestCountsSaturate(t *testing.T) {
	f := inMemory(t, series.Config{})
	r := f.recorder()
	backOff(r, 2)
	event := f.only()
	event.Series.Count = math.MaxInt32 - 1
	require.NoError(t, errorOf(f.events.Core().Update(t.Context(), event)))
	backOff(r, 5)
	require.NoError(t, r.Close())
	assert.EqualValues(t, math.MaxInt32, f.only().Series.Count)

	f.createV1(v1Event("other", 0, 1000))
	f.fold()
	assert.EqualValues(t, math.MaxInt32, f.only().Series.Count)
}

type unregistered struct {
	corev1.Pod
}

func TestNothingIsDroppedUncounted(t *testing.T) {
	f := inMemory(t, series.Config{FlushInterval: time.Hour})
	r := f.recorder()
	r.Eventf(nil, nil, "Normal", "Orphan", "Try", "")
	r.Eventf(web, nil, "Fatal", "BadType", "Try", "")
	r.Eventf(&unregistered{}, nil, "Normal", "NoKind", "Try", "")
	for range 5 {
		r.Eventf(web, nil, "Normal", "NoAction", "", "")
	}
	backOff(r, 5)
	require.ErrorContains(t, r.Flush(t.Context()), "occurrences were dropped: the occurrence regards no object")
	assert.EqualValues(t, 8, f.events.Stats().Dropped)
	assert.Equal(t, map[string]int32{"BackOff": 5}, f.countsBy(byReason))

	require.NoError(t, r.Close())
	backOff(r, 1)
	assert.EqualValues(t, 9, f.events.Stats().Dropped)

	r = f.recorder()
	backOff(r, 4) // the first is written at once
	require.NoError(t, f.db.Close())
	require.ErrorIs(t, r.Close(), store.ErrClosed)
	assert.EqualValues(t, 12, f.events.Stats().Dropped)
}

func TestCountsWaitWhileTheDatabaseIsFull(t *testing.T) {
	f := inMemory(t, series.Config{}, store.WithSizeLimit(20_000))
	blobs, err := store.NewCollection(f.db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"})
	require.NoError(t, err)
	_, err = blobs.Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "big"}, Data: map[string]string{"x": strings.Repeat("x", 19_500)},
	})
	require.NoError(t, err)

	r := f.recorder()
	backOff(r, 10)
	require.ErrorIs(t, r.Flush(t.Context()), store.ErrFull)

	deleted, err := blobs.Delete(t.Context(), "ns", "big", nil)
	require.NoError(t, err)
	require.NoError(t, f.db.Compact(t.Context(), deleted.ResourceVersion))
	require.NoError(t, r.Close())
	assert.EqualValues(t, 10, series.Count(f.only()))
	assert.Zero(t, f.events.Stats().Dropped)
}

func TestSeriesBeyondTheRecordersMemoryAreWrittenThrough(t *testing.T) {
	f := inMemory(t, series.Config{FlushInterval: time.Hour})
	r := f.recorder()
	const distinct, repeats = 20, 4
	for i := range distinct { // 2 MB each, with the key
		for range repeats {
			r.Legacy().Event(web, "Normal", fmt.Sprint("R", i), strings.Repeat("x", 1<<20))
		}
	}
	before := f.countsBy(byReason)
	assert.EqualValues(t, 2, before["R0"])
	assert.EqualValues(t, repeats, before["R19"])

	require.NoError(t, r.Close())
	for reason, count := range f.countsBy(byReason) {
		assert.EqualValues(t, repeats, count, reason)
	}
}

func TestAKeyCanMakeOneSeriesOfManySubjects(t *testing.T) {
	f := inMemory(t, series.Config{Key: byReason})
	r := f.recorder()
	for i := range 6 {
		r.Eventf(&corev1.ObjectReference{Namespace: "ns", Name: fmt.Sprint("p", i)}, nil, "Warning", "BackOff", "Restart", "")
	}
	require.NoError(t, r.Close())
	assert.EqualValues(t, 6, series.Count(f.only()))
}
