package micro

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/logbook/logbook/bench/internal/sample"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/series"
)

const (
	stormOccurrences = 1_000_000
	stormSeries      = 1000
	stormReporter    = "example.com/prober"
)

// reporter starts a recorder on the Events. finish returns once it has stored all that it will.
type reporter func(*testing.B, *fixture, *series.Events) (report func(*corev1.Pod), finish func())

// BenchmarkStorm gives the same occurrences to Logbook's recorder and to each
// of client-go's, and counts how many are on disk after it is shut down.
func BenchmarkStorm(b *testing.B) {
	klog.SetLogger(logr.Discard()) // the broadcasters log each drop
	defer klog.ClearLogger()
	pods := make([]*corev1.Pod, stormSeries)
	for i := range pods {
		pods[i] = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: fmt.Sprint("web-", i)}}
	}
	for _, r := range []struct {
		name  string
		start reporter
	}{{"logbook", logbookReporter}, {"tools-events", eventsReporter}, {"tools-record", recordReporter}} {
		b.Run(r.name, func(b *testing.B) {
			var stored, revisions int64
			for b.Loop() {
				f := newFixture(b, 0)
				all, err := series.New(f.db, series.Config{})
				require.NoError(b, err)
				report, finish := r.start(b, f, all)
				for i := range stormOccurrences {
					report(pods[i%stormSeries])
				}
				finish()
				stored, revisions = f.occurrences(b), f.db.Stats().Revision.Revision()-1
			}
			b.ReportMetric(float64(stored), "stored")
			b.ReportMetric(float64(revisions), "revisions")
			if r.name == "logbook" {
				require.EqualValues(b, stormOccurrences, stored)
				b.ReportMetric(float64(b.N)*stormOccurrences/b.Elapsed().Seconds(), "occurrences/s")
			}
		})
	}
}

func logbookReporter(b *testing.B, _ *fixture, all *series.Events) (func(*corev1.Pod), func()) {
	recorder, err := all.NewRecorder(series.Reporter{Controller: stormReporter})
	require.NoError(b, err)
	return reportTo(recorder), func() { require.NoError(b, recorder.Close()) }
}

func reportTo(recorder events.EventRecorder) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		recorder.Eventf(pod, nil, corev1.EventTypeWarning, "Unhealthy", "Probe", "no answer on port %d", 8080)
	}
}

func eventsReporter(b *testing.B, f *fixture, all *series.Events) (func(*corev1.Pod), func()) {
	ctx, cancel := context.WithCancel(b.Context())
	broadcaster := events.NewBroadcaster(all.Sink())
	require.NoError(b, broadcaster.StartRecordingToSinkWithContext(ctx))
	return reportTo(broadcaster.NewRecorder(scheme.Scheme, stormReporter)), func() {
		f.awaitQuiet()
		broadcaster.Shutdown()
		cancel()
	}
}

func recordReporter(_ *testing.B, f *fixture, all *series.Events) (func(*corev1.Pod), func()) {
	broadcaster := record.NewBroadcaster()
	broadcaster.StartRecordingToSink(all.LegacySink())
	recorder := broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: stormReporter})
	return reportTo(record.NewEventRecorderAdapter(recorder)), func() {
		f.awaitQuiet()
		broadcaster.Shutdown()
	}
}

// awaitQuiet returns after a second with no write. The broadcasters have no flush.
func (f *fixture) awaitQuiet() {
	for before := int64(-1); before != f.db.Stats().Transactions; time.Sleep(time.Second) {
		before = f.db.Stats().Transactions
	}
}

func (f *fixture) occurrences(b *testing.B) (total int64) {
	b.Helper()
	for event, err := range f.events.All(b.Context(), "", metav1.ListOptions{}) {
		check(b, err)
		total += int64(series.Count(event))
	}
	return total
}

// BenchmarkFold folds the Events of each subject into one, beside a writer of
// another resource.
func BenchmarkFold(b *testing.B) {
	var costAt100k float64
	for _, objects := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			var slowest time.Duration
			for b.Loop() {
				b.StopTimer()
				f := newFixture(b, objects)
				all, err := series.New(f.db, series.Config{})
				require.NoError(b, err)
				stopWriting := f.writeInBackground(b)
				b.StartTimer()

				report, err := all.Fold(b.Context())

				b.StopTimer()
				slowest = max(slowest, stopWriting())
				require.NoError(b, err)
				require.EqualValues(b, objects-objects/sample.PerSubject, report.Folded)
				require.EqualValues(b, objects, f.occurrences(b))
				b.StartTimer()
			}
			cost := float64(b.Elapsed()) / float64(b.N*objects)
			b.ReportMetric(cost, "ns/event")
			b.ReportMetric(slowest.Seconds()*1000, "slowest-write-ms")
			if objects == 100_000 {
				costAt100k = cost
			} else if costAt100k > 0 {
				b.ReportMetric(cost/costAt100k, "x-100k")
			}
		})
	}
}

// writeInBackground writes each millisecond until stopped, and then tells the longest that a write took.
func (f *fixture) writeInBackground(b *testing.B) (stop func() time.Duration) {
	b.Helper()
	configMaps, err := store.NewCollection(f.db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"})
	require.NoError(b, err)
	ctx, cancel := context.WithCancel(b.Context())
	var slowest time.Duration
	var writer sync.WaitGroup
	writer.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			began := time.Now()
			_, err := configMaps.Create(b.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", GenerateName: "c-"}})
			slowest = max(slowest, time.Since(began))
			assert.NoError(b, err)
		}
	})
	return func() time.Duration {
		cancel()
		writer.Wait()
		return slowest
	}
}
