package series_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/tools/record"

	"github.com/logbook/logbook/store/series"
)

// stockRecorder starts a broadcaster of tools/events, and returns a function
// that reports one occurrence through it.
func stockRecorder(f *fixture) func() {
	broadcaster := events.NewBroadcaster(f.events.Sink())
	require.NoError(f.t, broadcaster.StartRecordingToSinkWithContext(f.t.Context()))
	f.t.Cleanup(broadcaster.Shutdown)
	recorder := broadcaster.NewRecorder(scheme.Scheme, "example.com/tester")
	return func() {
		time.Sleep(time.Second)
		backOff(recorder, 1)
		synctest.Wait()
	}
}

// stockLegacyRecorder is stockRecorder for tools/record.
func stockLegacyRecorder(f *fixture) func() {
	broadcaster := record.NewBroadcaster(record.WithContext(context.Background()))
	broadcaster.StartRecordingToSink(f.events.LegacySink())
	f.t.Cleanup(broadcaster.Shutdown)
	recorder := broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "tester"})
	return func() {
		time.Sleep(time.Second)
		recorder.Event(web, "Warning", "BackOff", "restarting")
		synctest.Wait()
	}
}

// untilTheSeriesEnds is how long tools/events may keep a count to itself.
const untilTheSeriesEnds = 13 * time.Minute

func TestTheEventsBroadcasterWalksASeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := inMemory(t, series.Config{})
		occur := stockRecorder(f)
		occur()
		first := f.only()
		assert.Nil(t, first.Series)
		assert.WithinDuration(t, time.Now(), first.EventTime.Time, 0)

		occur()
		assert.EqualValues(t, 2, f.only().Series.Count)

		occur()
		occur()
		last := time.Now()
		time.Sleep(untilTheSeriesEnds)
		grown := f.only()
		assert.EqualValues(t, 4, grown.Series.Count)
		assert.WithinDuration(t, last, grown.Series.LastObservedTime.Time, 0)
		assert.Equal(t, first.EventTime, grown.EventTime)
		assert.Equal(t, first.UID, grown.UID)
	})
}

func TestTheLegacyBroadcasterWalksASeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, began := inMemory(t, series.Config{}), time.Now()
		occur := stockLegacyRecorder(f)
		for want := int32(1); want <= 4; want++ {
			occur()
			event := f.only()
			assert.Equal(t, want, event.Count)
			assert.WithinDuration(t, began.Add(time.Second), event.FirstTimestamp.Time, 0)
			assert.WithinDuration(t, time.Now(), event.LastTimestamp.Time, 0)
		}
	})
}

var stockRecorders = map[string]func(*fixture) func(){"events": stockRecorder, "record": stockLegacyRecorder}

func TestABroadcasterRecreatesAnEventThatIsGone(t *testing.T) {
	for name, start := range stockRecorders {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := inMemory(t, series.Config{})
				occur := start(f)
				occur()
				name := f.only().Name
				require.NoError(t, errorOf(f.events.Core().Delete(t.Context(), "ns", name, nil)))
				occur()
				assert.Equal(t, map[string]int32{name: 2}, f.counts())
			})
		})
	}
}

func TestBroadcastersWhoseEventsAreFoldedAreEachCountedOnce(t *testing.T) {
	for name, start := range stockRecorders {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := inMemory(t, series.Config{})
				first, second := start(f), start(f)
				first()
				second()
				require.EqualValues(t, 1, f.fold().Folded)
				for range 12 { // past the half hour at which tools/events adopts the reply
					first()
					second()
					second()
					time.Sleep(5 * time.Minute)
				}
				time.Sleep(untilTheSeriesEnds)
				assert.EqualValues(t, 2+12*3, series.Count(f.only()))
			})
		})
	}
}

func TestAPatchedCountIsAbsolute(t *testing.T) {
	f := inMemory(t, series.Config{})
	f.createV1(v1Event("a", 0, 1))
	for range 2 {
		reply, err := f.events.Sink().Patch(t.Context(), v1Event("a", 0, 5), seriesPatch(5, second(4)))
		require.NoError(t, err)
		assert.EqualValues(t, 5, reply.Series.Count)
	}
	assert.Equal(t, []string{"ADDED a x1", "MODIFIED a x5"}, f.changes(""))
}

func TestWhatASinkRefuses(t *testing.T) {
	f, ctx := inMemory(t, series.Config{}), t.Context()
	sink, event := f.events.Sink(), v1Event("a", 0, 1)
	assert.True(t, apierrors.IsNotFound(errorOf(sink.Patch(ctx, event, seriesPatch(2, noon)))))
	assert.True(t, apierrors.IsNotFound(errorOf(sink.Update(ctx, event))))
	created, err := sink.Create(ctx, event)
	require.NoError(t, err)
	assert.True(t, apierrors.IsAlreadyExists(errorOf(sink.Create(ctx, event))))

	assert.True(t, apierrors.IsInvalid(errorOf(sink.Create(ctx, series.ToV1(legacyEvent("b", 0, 1))))))
	assert.True(t, apierrors.IsInvalid(errorOf(sink.Patch(ctx, event, []byte(`{"note": "another"}`)))))
	assert.True(t, apierrors.IsBadRequest(errorOf(sink.Patch(ctx, event, []byte(`{"series": [`)))))
	assert.True(t, apierrors.IsBadRequest(errorOf(sink.Patch(ctx, event, []byte(`{"metadata": {"name": "b"}}`)))))
	assert.True(t, apierrors.IsBadRequest(errorOf(sink.Patch(ctx, event, []byte(`{"$retainKeys": [{}]}`)))))
	assert.True(t, apierrors.IsBadRequest(errorOf(f.events.LegacySink().Create(nil))))
	assert.Equal(t, []string{"ADDED a x1"}, f.changes(""))

	created.Series = v1Event("a", 0, 2).Series
	require.NoError(t, errorOf(sink.Update(ctx, created)))
	assert.True(t, apierrors.IsConflict(errorOf(sink.Update(ctx, created))))
}

func TestANoteCutInsideACharacterCanStartASeries(t *testing.T) {
	f, event := inMemory(t, series.Config{}), v1Event("a", 0, 1)
	event.Note = "café"[:4]
	f.createV1(event)
	require.NoError(t, errorOf(f.events.Sink().Patch(t.Context(), event, seriesPatch(2, second(1)))))
	assert.Equal(t, event.Note, f.only().Message)
}
