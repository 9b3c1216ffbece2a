package series_test

import (
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/series"
)

func TestConversionLosesNothing(t *testing.T) {
	require.Equal(t, reflect.TypeFor[corev1.Event]().NumField(), reflect.TypeFor[eventsv1.Event]().NumField())
	filler := randfill.NewWithSeed(1)
	for range 100 {
		var event corev1.Event
		filler.Fill(&event)
		event.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Event"}
		converted := series.ToV1(&event)
		assert.Equal(t, "events.k8s.io/v1", converted.APIVersion)
		assert.Equal(t, &event, series.ToCore(converted))
	}
}

func TestBothAPIsShowOneCollectionWithTheirOwnFields(t *testing.T) {
	f, ctx := inMemory(t, series.Config{}), t.Context()
	w, err := f.events.V1().Watch(ctx, "", metav1.ListOptions{FieldSelector: "regarding.name=web"})
	require.NoError(t, err)
	old := legacyEvent("old", 0, 3)
	old.Source.Component = "kubelet"
	f.create(old)
	f.createV1(v1Event("new", 0, 1))

	seen := (<-w.ResultChan()).Object.(*eventsv1.Event)
	assert.Equal(t, []any{"events.k8s.io/v1", "restarting", int32(3), "2"}, []any{seen.APIVersion, seen.Note, seen.DeprecatedCount, seen.ResourceVersion})

	for selector, want := range map[string][]string{
		"source=kubelet":                        {"old"},
		"source=example.com/tester":             {"new"},
		"reportingComponent=example.com/tester": {"new"},
		"involvedObject.uid=web-uid,involvedObject.kind=Pod,involvedObject.namespace=ns,type=Warning,reason=BackOff": {"new", "old"},
		"involvedObject.name=api": nil,
	} {
		list, err := f.events.Core().List(ctx, "", metav1.ListOptions{FieldSelector: selector})
		require.NoError(t, err)
		assert.Equal(t, want, names(list.Items), selector)
	}
	list, err := f.events.V1().List(ctx, "", metav1.ListOptions{FieldSelector: "reportingController=example.com/tester,regarding.apiVersion=v1"})
	require.NoError(t, err)
	assert.Len(t, list.Items, 1)
	assert.True(t, apierrors.IsBadRequest(errorOf(f.events.V1().List(ctx, "", metav1.ListOptions{FieldSelector: "source=kubelet"}))))
	assert.True(t, apierrors.IsBadRequest(errorOf(f.events.Core().List(ctx, "", metav1.ListOptions{FieldSelector: "regarding.name=web"}))))
}

func TestEachAPIHasItsOwnRulesForCreation(t *testing.T) {
	long := strings.Repeat("x", 129)
	for name, c := range map[string]struct {
		change     func(*corev1.Event)
		field      string
		coreAllows bool
	}{
		"no action":          {func(e *corev1.Event) { e.Action = "" }, "action", false},
		"long reason":        {func(e *corev1.Event) { e.Reason = long }, "reason", false},
		"long instance":      {func(e *corev1.Event) { e.ReportingInstance = long }, "reportingInstance", false},
		"long note":          {func(e *corev1.Event) { e.Message = strings.Repeat("x", 1025) }, "message", false},
		"no controller":      {func(e *corev1.Event) { e.ReportingController = "" }, "reportingComponent", false},
		"bad controller":     {func(e *corev1.Event) { e.ReportingController = "a b" }, "reportingComponent", false},
		"bad label":          {func(e *corev1.Event) { e.Labels = map[string]string{"a b": ""} }, "metadata.labels", false},
		"cluster-scoped":     {func(e *corev1.Event) { e.InvolvedObject.Namespace = "" }, "involvedObject.namespace", false},
		"old and elsewhere":  {func(e *corev1.Event) { e.EventTime, e.Namespace = metav1.MicroTime{}, "other" }, "involvedObject.namespace", false},
		"old with no limits": {func(e *corev1.Event) { e.EventTime, e.Action, e.Reason = metav1.MicroTime{}, "", long }, "eventTime", true},
		"loose name":         {func(e *corev1.Event) { e.Name = "system:a" }, "metadata.name", true},
		"other type":         {func(e *corev1.Event) { e.Type = "Fatal" }, "type", true},
		"count":              {func(e *corev1.Event) { e.Count = 1 }, "count", true},
		"source":             {func(e *corev1.Event) { e.Source.Host = "h" }, "source", true},
		"lastTimestamp":      {func(e *corev1.Event) { e.LastTimestamp = metav1.NewTime(noon) }, "lastTimestamp", true},
		"series of none":     {func(e *corev1.Event) { e.Series.Count = 0 }, "series.count", true},
		"series with no end": {func(e *corev1.Event) { e.Series.LastObservedTime = metav1.MicroTime{} }, "series.lastObservedTime", true},
	} {
		t.Run(name, func(t *testing.T) {
			f, event := inMemory(t, series.Config{}), series.ToCore(v1Event("a", 0, 2))
			c.change(event)
			_, err := f.events.V1().Create(t.Context(), series.ToV1(event))
			require.True(t, apierrors.IsInvalid(err), "%v", err)
			assert.ErrorContains(t, err, c.field+": ")

			_, err = f.events.Core().Create(t.Context(), event)
			assert.Equal(t, c.coreAllows, err == nil, "%v", err)
		})
	}
}

func TestAV1UpdateChangesOnlyMetadataAndTheSeries(t *testing.T) {
	f, ctx := inMemory(t, series.Config{}), t.Context()
	event := v1Event("a", 0, 1)
	event.EventTime.Time = event.EventTime.Add(1500 * time.Nanosecond) // more precise than what is stored
	f.createV1(event)

	event.Labels, event.Series = map[string]string{"seen": "yes"}, v1Event("a", 0, 2).Series
	require.NoError(t, errorOf(f.events.V1().Update(ctx, event)))

	event.Note, event.EventTime = "another", metav1.NewMicroTime(second(9))
	_, err := f.events.V1().Update(ctx, event)
	assert.ErrorContains(t, err, "message: Invalid value: field is immutable")
	assert.ErrorContains(t, err, "eventTime: Invalid value: field is immutable")
	assert.NoError(t, errorOf(f.events.Core().Update(ctx, series.ToCore(event))))
}

func TestASeriesOfOneIsStoredAsTwoUnlessStrict(t *testing.T) {
	fromOldClient := v1Event("a", 0, 2)
	fromOldClient.Series.Count = 1

	f := inMemory(t, series.Config{})
	f.createV1(fromOldClient, v1Event("b", 0, 1))
	require.NoError(t, errorOf(f.events.Sink().Patch(t.Context(), v1Event("b", 0, 1), seriesPatch(1, second(1)))))
	assert.Equal(t, map[string]int32{"a": 2, "b": 2}, f.counts())
	assert.EqualValues(t, 1, fromOldClient.Series.Count, "the argument is untouched")

	_, err := inMemory(t, series.Config{Strict: true}).events.V1().Create(t.Context(), fromOldClient)
	assert.ErrorContains(t, err, "series.count: Invalid value: 1: should be at least 2")
}

func TestAnEventLastsAnHourFromItsLastWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := inMemory(t, series.Config{})
		f.createV1(v1Event("a", 0, 1), v1Event("b", 0, 1))
		time.Sleep(time.Hour - time.Second)
		require.NoError(t, errorOf(f.events.Sink().Patch(t.Context(), v1Event("b", 0, 1), seriesPatch(2, second(1)))))

		time.Sleep(time.Hour - time.Second)
		assert.Equal(t, []string{"b"}, names(f.all()))
		time.Sleep(2 * time.Second)
		assert.Empty(t, f.all())
	})
}

func TestBadSetUp(t *testing.T) {
	f := onDisk(t, series.Config{})
	assert.ErrorContains(t, errorOf(series.New(nil, series.Config{})), "needs a DB")
	assert.ErrorContains(t, errorOf(series.New(f.db, series.Config{Budget: -1})), "Budget (-1)")
	assert.ErrorContains(t, errorOf(f.events.NewRecorder(series.Reporter{})), `the controller is ""`)

	f.createV1(v1Event("a", 0, 1))
	f.options = []store.Option{store.ReadOnly()}
	f.reopen()
	assert.Len(t, f.all(), 1)
	assert.ErrorIs(t, errorOf(f.events.NewRecorder(reporter)), store.ErrReadOnly)
	assert.ErrorIs(t, errorOf(f.events.Fold(t.Context())), store.ErrReadOnly)
}
