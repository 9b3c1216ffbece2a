package series_test

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/series"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

var (
	noon     = time.Date(1999, 3, 1, 12, 0, 0, 0, time.UTC) // before a synctest bubble begins
	web      = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "web", UID: "web-uid"}}
	webRef   = corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: "ns", Name: "web", UID: "web-uid"}
	reporter = series.Reporter{Controller: "example.com/tester", Instance: "one"}
)

func second(n int) time.Time {
	return noon.Add(time.Duration(n) * time.Second)
}

// v1Event has count occurrences, a second apart, the first so many seconds after noon.
func v1Event(name string, first int, count int32) *eventsv1.Event {
	e := &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name},
		EventTime:  metav1.NewMicroTime(second(first)),
		Regarding:  webRef, Type: "Warning", Reason: "BackOff", Action: "Restart", Note: "note of " + name,
		ReportingController: reporter.Controller, ReportingInstance: reporter.Instance,
	}
	if count > 1 {
		e.Series = &eventsv1.EventSeries{Count: count, LastObservedTime: metav1.NewMicroTime(second(first + int(count) - 1))}
	}
	return e
}

// legacyEvent is v1Event in the older style.
func legacyEvent(name string, first int, count int32) *corev1.Event {
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: "ns", Name: name},
		InvolvedObject: webRef, Type: "Warning", Reason: "BackOff", Message: "restarting", Count: count,
		FirstTimestamp: metav1.NewTime(second(first)), LastTimestamp: metav1.NewTime(second(first + int(count) - 1)),
	}
}

func seriesPatch(count int32, last time.Time) []byte {
	return fmt.Appendf(nil, `{"series": {"count": %d, "lastObservedTime": %q}}`, count, last.Format(metav1.RFC3339Micro))
}

type fixture struct {
	t       *testing.T
	dir     string // empty in memory
	config  series.Config
	options []store.Option
	db      *store.DB
	events  *series.Events
}

func inMemory(t *testing.T, config series.Config, options ...store.Option) *fixture {
	t.Helper()
	return (&fixture{t: t, config: config, options: options}).open()
}

func onDisk(t *testing.T, config series.Config) *fixture {
	t.Helper()
	dir := t.TempDir()
	storetest.CleanupDir(t, dir)
	return (&fixture{t: t, dir: dir, config: config}).open()
}

func (f *fixture) open() *fixture {
	f.t.Helper()
	options := append([]store.Option{store.WithLogger(slog.New(slog.DiscardHandler))}, f.options...)
	var err error
	if f.dir == "" {
		f.db, err = store.OpenMemory(options...)
	} else {
		f.db, err = store.Open(f.dir, options...)
	}
	require.NoError(f.t, err)
	storetest.Cleanup(f.t, f.db)
	f.events, err = series.New(f.db, f.config)
	require.NoError(f.t, err)
	return f
}

func (f *fixture) reopen() {
	f.t.Helper()
	require.NoError(f.t, f.db.Close())
	f.open()
}

func (f *fixture) recorder() *series.Recorder {
	f.t.Helper()
	r, err := f.events.NewRecorder(reporter)
	require.NoError(f.t, err)
	return r
}

func (f *fixture) create(events ...*corev1.Event) {
	f.t.Helper()
	for _, e := range events {
		_, err := f.events.Core().Create(f.t.Context(), e)
		require.NoError(f.t, err)
	}
}

func (f *fixture) createV1(events ...*eventsv1.Event) {
	f.t.Helper()
	for _, e := range events {
		_, err := f.events.V1().Create(f.t.Context(), e)
		require.NoError(f.t, err)
	}
}

func (f *fixture) all() []*corev1.Event {
	f.t.Helper()
	list, err := f.events.Core().List(f.t.Context(), "", metav1.ListOptions{})
	require.NoError(f.t, err)
	return list.Items
}

func (f *fixture) only() *corev1.Event {
	f.t.Helper()
	all := f.all()
	require.Len(f.t, all, 1)
	return all[0]
}

// countsBy sums the stored counts.
func (f *fixture) countsBy(group func(*corev1.Event) string) map[string]int32 {
	f.t.Helper()
	counts := map[string]int32{}
	for _, e := range f.all() {
		counts[group(e)] += series.Count(e)
	}
	return counts
}

func (f *fixture) counts() map[string]int32 {
	return f.countsBy((*corev1.Event).GetName)
}

func byReason(e *corev1.Event) string {
	return e.Reason
}

func (f *fixture) fold() series.FoldReport {
	f.t.Helper()
	report, err := f.events.Fold(f.t.Context())
	require.NoError(f.t, err)
	return report
}

func (f *fixture) revision() int64 {
	return f.db.Stats().Revision.Revision()
}

// changes describes what has happened, as "ADDED a x1".
func (f *fixture) changes(since string) (changes []string) {
	f.t.Helper()
	for change, err := range f.events.Core().Changes(f.t.Context(), "", since) {
		require.NoError(f.t, err)
		changes = append(changes, fmt.Sprintf("%s %s x%d", change.Type, change.Object.Name, series.Count(change.Object)))
	}
	return changes
}

func names(events []*corev1.Event) (names []string) {
	for _, e := range events {
		names = append(names, e.Name)
	}
	return names
}

func errorOf[T any](_ T, err error) error {
	return err
}
