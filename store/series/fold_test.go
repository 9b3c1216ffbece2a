package series_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/series"
)

func TestIsomorphicEventsFoldIntoTheEarliest(t *testing.T) {
	f := inMemory(t, series.Config{})
	newer, otherReason, otherNamespace := v1Event("a", 100, 3), v1Event("d", 0, 1), v1Event("e", 0, 1)
	newer.Regarding.ResourceVersion, otherReason.Reason, otherNamespace.Namespace = "99", "Unhealthy", "other"
	f.createV1(newer, v1Event("b", 10, 1), v1Event("c", 50, 4), otherReason, otherNamespace)
	f.create(legacyEvent("x", 20, 2), legacyEvent("y", 5, 3))
	before, bytesBefore := f.db.Stats().Revision.String(), f.events.Stats().Bytes

	report := f.fold()
	assert.Equal(t, series.FoldReport{Examined: 7, Folded: 3, Bytes: report.Bytes}, report)
	assert.InEpsilon(t, bytesBefore-f.events.Stats().Bytes, report.Bytes, 0.1)
	assert.Equal(t, []string{"MODIFIED b x8", "DELETED c x4", "DELETED a x3", "MODIFIED y x5", "DELETED x x2"}, f.changes(before))

	b, y := f.all()[0], f.all()[2]
	assert.Equal(t, "note of b", b.Message)
	assert.WithinDuration(t, second(10), b.EventTime.Time, 0)
	assert.WithinDuration(t, second(102), b.Series.LastObservedTime.Time, 0)
	assert.WithinDuration(t, second(5), y.FirstTimestamp.Time, 0)
	assert.WithinDuration(t, second(21), y.LastTimestamp.Time, 0)

	writes := f.db.Stats().Transactions
	assert.Equal(t, series.FoldReport{Examined: 4}, f.fold())
	assert.Equal(t, writes, f.db.Stats().Transactions)
}

func TestEachNameKeepsItsOwnCountAcrossARestart(t *testing.T) {
	f, ctx := onDisk(t, series.Config{}), t.Context()
	f.createV1(v1Event("a", 0, 2), v1Event("b", 10, 3))
	f.fold()
	f.reopen()

	for _, step := range []struct {
		name       string
		own, total int32
	}{{"b", 4, 6}, {"b", 4, 6}, {"a", 6, 10}, {"a", 6, 10}, {"b", 5, 11}} {
		reply, err := f.events.Sink().Patch(ctx, v1Event(step.name, 10, step.own), seriesPatch(step.own, second(20)))
		require.NoError(t, err)
		assert.Equal(t, step.name, reply.Name)
		assert.Equal(t, step.own, reply.Series.Count)
		assert.Equal(t, map[string]int32{"a": step.total}, f.counts())
	}

	reply, err := f.events.Sink().Create(ctx, v1Event("b", 10, 7))
	require.NoError(t, err)
	assert.EqualValues(t, 7, reply.Series.Count)
	assert.Equal(t, map[string]int32{"a": 13}, f.counts())

	unrelated := v1Event("b", 10, 1)
	unrelated.Reason = "Unhealthy"
	require.NoError(t, errorOf(f.events.Sink().Create(ctx, unrelated)))
	f.fold()
	assert.Equal(t, map[string]int32{"a": 13, "b": 1}, f.counts())
}

func TestAFoldCorrectsForReportersThatWritePastTheSink(t *testing.T) {
	f := inMemory(t, series.Config{})
	f.create(legacyEvent("a", 0, 1), legacyEvent("b", 10, 1))
	f.fold()

	raised := legacyEvent("a", 0, 2) // the very count that the survivor has
	require.NoError(t, errorOf(f.events.Core().Update(t.Context(), raised)))
	f.fold()
	assert.Equal(t, map[string]int32{"a": 3}, f.counts())
	assert.WithinDuration(t, second(10), series.LastSeen(f.only()), 0)

	f.create(legacyEvent("b", 10, 4))
	require.NoError(t, errorOf(f.events.Core().Modify(t.Context(), "ns", "a", func(e *corev1.Event) error {
		e.Labels = map[string]string{"seen": "yes"}
		return nil
	})))
	f.fold()
	assert.Equal(t, map[string]int32{"a": 6}, f.counts())
}

func (f *fixture) foldIndexEntries() (entries int) {
	for range storetest.Inside(f.db).Metadata().ScanMeta("series/") {
		entries++
	}
	return entries
}

func TestFoldedNamesLastAsLongAsTheirSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, ctx := inMemory(t, series.Config{FoldInterval: time.Minute}), t.Context()
		f.createV1(v1Event("a", 0, 1), v1Event("b", 10, 1))
		for count := int32(2); count < 10; count++ { // for hours, only a is written
			time.Sleep(50 * time.Minute)
			require.NoError(t, errorOf(f.events.Sink().Patch(ctx, v1Event("a", 0, count), seriesPatch(count, second(20)))))
		}
		require.NoError(t, errorOf(f.events.Sink().Patch(ctx, v1Event("b", 10, 2), seriesPatch(2, second(20)))))
		assert.Equal(t, map[string]int32{"a": 11}, f.counts())
		assert.Equal(t, 3, f.foldIndexEntries())

		require.NoError(t, errorOf(f.events.Core().Delete(ctx, "ns", "a", nil)))
		f.createV1(v1Event("a", 0, 1))
		assert.True(t, apierrors.IsNotFound(errorOf(f.events.Sink().Patch(ctx, v1Event("b", 10, 3), seriesPatch(3, second(20))))))
		time.Sleep(2 * time.Minute)
		assert.Zero(t, f.foldIndexEntries())
	})
}

func TestAHugeSeriesIsFoldedInStepsBesideABusyWriter(t *testing.T) {
	f := inMemory(t, series.Config{})
	stored := tier.Pick(600, 2000, 5000) // more than one transaction can hold
	for i := range stored {
		f.createV1(v1Event(fmt.Sprint("e", i), i, 1))
	}

	r, recorded, folded := f.recorder(), 0, make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() {
		for ; ; recorded++ {
			select {
			case <-folded:
				return
			default:
			}
			assert.NoError(t, r.Record(t.Context(), series.Occurrence{Regarding: web, Type: "Warning", Reason: "BackOff", Action: "Restart"}))
			assert.NoError(t, errorOf(f.events.Sink().Patch(t.Context(), v1Event("e0", 0, 1), fmt.Appendf(nil, `{"metadata": {"labels": {"n": "%d"}}}`, recorded))))
		}
	})
	f.fold()
	close(folded)
	writer.Wait()
	f.fold()
	assert.Equal(t, map[string]int32{"e0": int32(stored + recorded)}, f.counts())
}

func TestAFoldGoesOnWhenCompactionOvertakesItsListing(t *testing.T) {
	f := &fixture{t: t}
	var once sync.Once
	f.config.Key = func(e *corev1.Event) string {
		once.Do(func() {
			f.create(legacyEvent("late", 0, 1))
			require.NoError(t, f.db.Compact(t.Context(), f.db.Stats().Revision.String()))
		})
		return e.Reason
	}
	f.open()
	for i := range 1000 {
		f.create(legacyEvent(fmt.Sprint("e", i), i, 1))
	}
	assert.EqualValues(t, 1001, f.fold().Examined)
	assert.Equal(t, map[string]int32{"e0": 1001}, f.counts())
}

func TestAPanicInTheKeyIsAnError(t *testing.T) {
	f := inMemory(t, series.Config{Key: func(e *corev1.Event) string { return e.Related.Name }})
	f.createV1(v1Event("a", 0, 1))
	assert.ErrorContains(t, errorOf(f.events.Fold(t.Context())), "the key function panicked")
}

func TestANameUsedAgainHasNothingToDoWithItsOldSeries(t *testing.T) {
	f, ctx := inMemory(t, series.Config{}), t.Context()
	f.createV1(v1Event("a", 0, 2), v1Event("b", 10, 50), v1Event("c", 20, 3))
	f.fold()
	sink := f.events.Sink()

	unrelated := v1Event("b", 10, 1)
	unrelated.Reason = "Unhealthy"
	assert.True(t, apierrors.IsNotFound(errorOf(sink.Patch(ctx, unrelated, seriesPatch(2, noon)))))
	require.NoError(t, errorOf(sink.Create(ctx, unrelated)))
	require.NoError(t, errorOf(f.events.Core().Delete(ctx, "ns", "b", nil)))
	assert.True(t, apierrors.IsNotFound(errorOf(sink.Patch(ctx, v1Event("b", 10, 2), seriesPatch(2, noon)))))
	assert.Equal(t, map[string]int32{"a": 55}, f.counts())

	// The survivor's reporter has adopted a reply, so it recreates it with the same UID.
	recreated := v1Event("a", 0, 3)
	recreated.UID = f.only().UID
	require.NoError(t, errorOf(f.events.Core().Delete(ctx, "ns", "a", nil)))
	require.NoError(t, errorOf(sink.Create(ctx, recreated)))
	require.NoError(t, errorOf(sink.Create(ctx, v1Event("c", 20, 4))))
	require.NoError(t, errorOf(sink.Patch(ctx, recreated, seriesPatch(4, second(30)))))
	assert.Equal(t, map[string]int32{"a": 4, "c": 4}, f.counts())
}

func TestAFoldLeavesAnEventThatIsRewrittenWithoutPause(t *testing.T) {
	f := &fixture{t: t}
	f.config.Key = func(e *corev1.Event) string {
		if e.Name == "busy" {
			require.NoError(t, errorOf(f.events.Core().Modify(t.Context(), "ns", "busy", func(e *corev1.Event) error { e.Count++; return nil })))
		}
		return ""
	}
	f.open().create(legacyEvent("a", 0, 1), legacyEvent("busy", 1, 1), legacyEvent("c", 2, 1))
	assert.EqualValues(t, 1, f.fold().Folded)
	assert.Equal(t, []string{"a", "busy"}, names(f.all()))
}

func TestEverEarlierEventsAndAbsurdTimesFoldIntoNoChain(t *testing.T) {
	f := inMemory(t, series.Config{})
	for round := range 20 {
		event := legacyEvent(fmt.Sprint("e", round), -round, 1)
		event.LastTimestamp.Time = time.Unix(noon.UnixMilli(), 0)
		f.create(event)
		f.fold()
	}
	assert.Equal(t, map[string]int32{"e19": 20}, f.counts())

	targets := map[string]int{}
	for entry := range storetest.Inside(f.db).Metadata().ScanMeta("series/ids/") {
		targets[string(entry.Value)]++
	}
	assert.Len(t, targets, 2, "the series, and the others all pointing straight at it")
}

func TestTheFoldIndexIsBoundedByTheBudget(t *testing.T) {
	f := inMemory(t, series.Config{Budget: 20_000})
	var err error
	for i := 0; i < 1000 && err == nil; i++ {
		f.create(legacyEvent(fmt.Sprint("e", i), i, 1))
		_, err = f.events.Fold(t.Context())
	}
	require.ErrorContains(t, err, "left unfolded")

	require.NoError(t, errorOf(f.events.Core().Delete(t.Context(), "ns", "e0", nil)))
	f.fold()
	assert.Zero(t, f.foldIndexEntries())
}

func TestFoldPassesOverAnEventThatItCannotAddress(t *testing.T) {
	f := inMemory(t, series.Config{})
	for _, name := range []string{"a", "b"} {
		_, err := f.events.V1().Create(t.Context(), v1Event(name, 0, 1))
		require.NoError(t, err)
	}
	overlong := series.ToCore(v1Event(strings.Repeat("x", 2000), 0, 1)) // an apiserver's own registry allows it
	value, err := f.events.Core().Resource().Codec.Encode(overlong)
	require.NoError(t, err)
	err = storetest.Inside(f.db).CommitBulk(t.Context(), []mvcc.Op{
		{Action: mvcc.Put, Key: "/registry/events/ns/" + overlong.Name, Value: value},
	}, nil)
	require.NoError(t, err)

	report, err := f.events.Fold(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, 1, report.Folded)
}
