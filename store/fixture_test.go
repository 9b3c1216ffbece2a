package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/model"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

const (
	exact        = metav1.ResourceVersionMatchExact
	notOlderThan = metav1.ResourceVersionMatchNotOlderThan
	// patience bounds a wait for something that should happen at once.
	patience = 30 * time.Second
)

var (
	eventResource = model.Resource
	newEvent      = model.NewEvent
	describe      = model.Describe
	receive       = model.Receive
	next          = model.Next
)

// fixture is a DB with a collection of Events. Its helpers work in namespace "ns".
type fixture struct {
	t        *testing.T
	dir      string // empty in memory
	options  []store.Option
	resource store.Resource[*corev1.Event]
	db       *store.DB
	events   *store.Collection[*corev1.Event]
}

func inMemory(t *testing.T, options ...store.Option) *fixture {
	t.Helper()
	return (&fixture{t: t, options: options, resource: eventResource()}).open()
}

func onDisk(t *testing.T, options ...store.Option) *fixture {
	t.Helper()
	dir := t.TempDir()
	storetest.CleanupDir(t, dir)
	return (&fixture{t: t, dir: dir, options: options, resource: eventResource()}).open()
}

// onBoth runs test in memory and on disk.
func onBoth(t *testing.T, test func(*testing.T, *fixture), options ...store.Option) {
	t.Helper()
	t.Run("memory", func(t *testing.T) { test(t, inMemory(t, options...)) })
	t.Run("disk", func(t *testing.T) { test(t, onDisk(t, options...)) })
}

func openDB(dir string, options ...store.Option) (*store.DB, error) {
	if dir == "" {
		return store.OpenMemory(options...)
	}
	return store.Open(dir, options...)
}

func (f *fixture) open() *fixture {
	f.t.Helper()
	db, err := openDB(f.dir, f.options...)
	require.NoError(f.t, err)
	storetest.Cleanup(f.t, db)
	f.db = db
	f.events, err = store.NewCollection(db, f.resource)
	require.NoError(f.t, err)
	return f
}

func (f *fixture) reopen() {
	f.t.Helper()
	require.NoError(f.t, f.db.Close())
	f.open()
}

// create makes an Event of each name, and returns the last version.
func (f *fixture) create(names ...string) (version string) {
	f.t.Helper()
	for _, name := range names {
		created, err := f.events.Create(f.t.Context(), newEvent("ns", name))
		require.NoError(f.t, err)
		version = created.ResourceVersion
	}
	return version
}

func numbered(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("e%05d", i)
	}
	return names
}

func (f *fixture) modify(name string, change func(*corev1.Event)) string {
	f.t.Helper()
	modified, err := f.events.Modify(f.t.Context(), "ns", name, func(e *corev1.Event) error { change(e); return nil })
	require.NoError(f.t, err)
	return modified.ResourceVersion
}

func (f *fixture) update(name string) string {
	f.t.Helper()
	return f.modify(name, func(e *corev1.Event) { e.Count++ })
}

func (f *fixture) delete(name string) string {
	f.t.Helper()
	deleted, err := f.events.Delete(f.t.Context(), "ns", name, nil)
	require.NoError(f.t, err)
	return deleted.ResourceVersion
}

func (f *fixture) get(name string) *corev1.Event {
	f.t.Helper()
	e, err := f.events.Get(f.t.Context(), "ns", name)
	require.NoError(f.t, err)
	return e
}

func (f *fixture) list(opts metav1.ListOptions) *store.List[*corev1.Event] {
	f.t.Helper()
	list, err := f.events.List(f.t.Context(), "ns", opts)
	require.NoError(f.t, err)
	return list
}

func (f *fixture) compact(version string) {
	f.t.Helper()
	require.NoError(f.t, f.db.Compact(f.t.Context(), version))
}

func (f *fixture) watch(opts metav1.ListOptions) watch.Interface {
	f.t.Helper()
	w, err := f.events.Watch(f.t.Context(), "ns", opts)
	require.NoError(f.t, err)
	return w
}

func (f *fixture) watchFrom(version string) watch.Interface {
	f.t.Helper()
	return f.watch(metav1.ListOptions{ResourceVersion: version})
}

// brief writes each Event as name@version.
func brief(events ...*corev1.Event) []string {
	briefs := []string{}
	for _, e := range events {
		briefs = append(briefs, e.Name+"@"+e.ResourceVersion)
	}
	return briefs
}

// closed stands for the end of the channel in a call of expect.
const closed = "closed"

func expect(t *testing.T, w watch.Interface, want ...string) {
	t.Helper()
	for i, description := range want {
		got := closed
		event, open := receive(t, w)
		if open {
			got = describe(event)
		}
		require.Equal(t, description, got, "event %d", i)
	}
}

// codeOf returns the HTTP code of an API error, and 0 for nil.
func codeOf(t require.TestingT, err error) int {
	if err == nil {
		return 0
	}
	var status apierrors.APIStatus
	require.ErrorAs(t, err, &status)
	return int(status.Status().Code)
}
