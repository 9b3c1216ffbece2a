package store_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
)

func errorOf[T any](_ T, err error) error {
	return err
}

func lastError[T any](items func(func(T, error) bool)) (last error) {
	for _, err := range items {
		last = err
	}
	return last
}

func TestBadCallsSayWhatIsWrongAndChangeNothing(t *testing.T) {
	f, ctx := onDisk(t), t.Context()
	f.create("a")
	events, widgets := f.events, newCollection(t, f.db, widgetResource)
	with := func(name string, change func(*corev1.Event)) *corev1.Event {
		e := newEvent("ns", name)
		change(e)
		return e
	}
	rename := func(e *corev1.Event) error { e.Name = "b"; return nil }

	for _, c := range []struct {
		err  error
		code int
		says string
	}{
		{errorOf(events.Create(ctx, nil)), 400, "nil *v1.Event"},
		{errorOf(events.Create(ctx, newEvent("ns", ""))), 422, "metadata.name: Invalid value: \"\": must not be empty"},
		{errorOf(events.Create(ctx, newEvent("ns", "x/y"))), 422, `"x/y": may not contain '/'`},
		{errorOf(events.Create(ctx, newEvent("ns", ".."))), 422, "may not be '..'"},
		{errorOf(events.Create(ctx, newEvent("ns", "\xff"))), 422, "must be valid UTF-8"},
		{errorOf(events.Create(ctx, newEvent("ns", strings.Repeat("x", 1025)))), 422, "no more than 1024 bytes"},
		{errorOf(events.Create(ctx, newEvent("", "b"))), 422, "must be set, as events are namespaced"},
		{errorOf(events.Create(ctx, newEvent("Prod", "b"))), 422, `"Prod": a lowercase RFC 1123 label`},
		{errorOf(events.Create(ctx, newEvent("ns", "a"))), 409, `events "a" already exists`},
		{errorOf(events.Create(ctx, with("b", func(e *corev1.Event) { e.ResourceVersion = "9" }))), 500, `"b" has "9"; clear it`},
		{errorOf(events.Create(ctx, with("b", func(e *corev1.Event) { e.Kind = "Pod" }))), 400, `kind "Pod", not "v1" and "Event"`},
		{errorOf(events.Create(ctx, with("b", func(e *corev1.Event) { e.Message = strings.Repeat("x", 3<<20) }))), 413, "the limit for one object is 3145728"},
		{errorOf(events.Update(ctx, nil)), 400, "nil"},
		{errorOf(events.Update(ctx, newEvent("ns", "b"))), 404, `events "b" not found`},
		{errorOf(events.Update(ctx, with("a", func(e *corev1.Event) { e.ResourceVersion = "1" }))), 409, `is "2", not "1"`},
		{errorOf(events.Update(ctx, with("a", func(e *corev1.Event) { e.ResourceVersion = "02" }))), 400, `"02"`},
		{errorOf(events.Modify(ctx, "ns", "a", rename)), 400, "cannot move"},
		{errorOf(events.Modify(ctx, "ns", "a", nil)), 400, "needs a function"},
		{errorOf(events.Get(ctx, "ns", "../a")), 400, `invalid name "../a"`},
		{errorOf(events.Delete(ctx, "", "a", nil)), 400, "namespaced"},
		{errorOf(widgets.List(ctx, "ns", options{})), 400, "widgets are cluster-scoped"},
		{errorOf(events.List(ctx, "a/b", options{})), 400, `invalid namespace "a/b"`},
		{errorOf(events.List(ctx, "", options{LabelSelector: "a in"})), 400, `invalid labelSelector "a in"`},
		{errorOf(events.List(ctx, "", options{FieldSelector: "reason"})), 400, "field=value"},
		{errorOf(events.List(ctx, "", options{FieldSelector: "colour=red"})), 400, `"colour"; events have metadata.name, metadata.namespace, reason, type`},
		{errorOf(events.List(ctx, "", options{ShardSelector: "x"})), 400, "shardSelector"},
		{errorOf(events.List(ctx, "", options{Continue: "e30"})), 400, `invalid continue token "e30"`},
		{errorOf(events.List(ctx, "", options{ResourceVersion: "\x1b[2J"})), 400, `"\x1b[2J": pass one that the store returned`},
		{lastError(events.Changes(ctx, "", "-1")), 400, `"-1"`},
		{lastError(events.Changes(ctx, "", "3")), 504, "3, current: 2"},
		{f.db.Compact(ctx, "0"), 400, `cannot compact to "0"`},
		{f.db.Compact(ctx, "3"), 504, "3, current: 2"},
		{f.db.Transact(ctx, nil), 400, "needs a function"},
	} {
		require.ErrorContains(t, c.err, c.says)
		assert.Equal(t, c.code, codeOf(t, c.err), "%v", c.err)
	}
	assert.Equal(t, "2", f.db.Stats().Revision.String())
	assert.Equal(t, "1", f.db.Stats().Floor.String())
}

func TestAnObjectThatWouldNotReadBackIsRefused(t *testing.T) {
	f := &fixture{t: t, resource: eventResource()}
	f.resource.Format = codec.JSON
	e := newEvent("ns", "a")
	e.LastTimestamp = metav1.NewTime(time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC))
	_, err := f.open().events.Create(t.Context(), e)
	require.ErrorContains(t, err, "would not read back")
	assert.Empty(t, f.list(options{}).Items)
}

func TestAnUnreadableObjectIsAnErrorOnEveryPathAndNeverLeftOut(t *testing.T) {
	f, ctx := inMemory(t), t.Context()
	untyped := newCollection(t, f.db, store.Resource[*unstructured.Unstructured]{APIVersion: "v1", Name: "events", Kind: "Event"})
	indexed := options{FieldSelector: "reason=Any"}
	watches := []options{{ResourceVersion: "1"}, {ResourceVersion: "1", FieldSelector: indexed.FieldSelector}}
	live := f.watch(watches[1])
	_, err := untyped.Create(ctx, &unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"namespace": "ns", "name": "a"}, "count": "many",
	}})
	require.NoError(t, err)

	for _, err := range []error{
		errorOf(f.events.Get(ctx, "ns", "a")),
		errorOf(f.events.List(ctx, "", options{})),
		errorOf(f.events.List(ctx, "", indexed)),
		lastError(f.events.All(ctx, "", options{})),
		lastError(f.events.Changes(ctx, "", "")),
	} {
		require.ErrorContains(t, err, `"/registry/events/ns/a", version 2, is unreadable`)
	}
	expect(t, live, "ERROR 500", closed)
	for _, opts := range watches {
		expect(t, f.watch(opts), "ERROR 500", closed)
	}

	require.NoError(t, errorOf(untyped.Delete(ctx, "ns", "a", nil)))
	assert.Empty(t, f.list(indexed).Items)
}

type borrowedCopy struct {
	corev1.Event
}

func TestBadResources(t *testing.T) {
	f := inMemory(t)
	f.create("a")
	type resource = store.Resource[*corev1.Event]
	for says, change := range map[string]func(*resource){
		`APIVersion is ""`:                   func(r *resource) { r.APIVersion = "" },
		`APIVersion is "../v1"`:              func(r *resource) { r.APIVersion = "../v1" },
		`Name is "Events"`:                   func(r *resource) { r.Name = "Events" },
		"TTL is -1s":                         func(r *resource) { r.TTL = -time.Second },
		`KeyPrefix is "events"`:              func(r *resource) { r.KeyPrefix = "events" },
		`overlaps "/registry/events/"`:       func(r *resource) { r.KeyPrefix = "/registry/" },
		`Fields["x"] must be a function`:     func(r *resource) { r.Fields["x"] = nil },
		`IndexedFields has "x"`:              func(r *resource) { r.IndexedFields = []string{"x"} },
		`IndexedLabels has "a b"`:            func(r *resource) { r.IndexedLabels = []string{"a b"} },
		"not cluster-scoped objects":         func(r *resource) { r.ClusterScoped = true },
		`not namespaced objects of kind "X"`: func(r *resource) { r.Kind = "X" },
	} {
		r := eventResource()
		change(&r)
		assert.ErrorContains(t, errorOf(store.NewCollection(f.db, r)), says)
	}
	assert.ErrorContains(t, errorOf(store.NewCollection(nil, eventResource())), "needs a DB")
	assert.ErrorContains(t, errorOf(store.NewCollection(f.db, store.Resource[*unstructured.Unstructured]{APIVersion: "v1", Name: "xs"})), "set Kind")
	assert.ErrorContains(t, errorOf(store.NewCollection(f.db, store.Resource[*borrowedCopy]{APIVersion: "v1", Name: "xs"})), "needs one of its own")
}

func TestBadOptionsAndDirectories(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	for says, option := range map[string]store.Option{
		"WithRetention needs a positive value, not -1s": store.WithRetention(-time.Second),
		"WithRing needs a positive value, not 0":        store.WithRing(0, 1),
		"WithObjectLimit needs a value of at most":      store.WithObjectLimit(1 << 30),
		"WithClock needs a clock":                       store.WithClock(nil),
		"WithLogger needs a logger":                     store.WithLogger(nil),
	} {
		require.ErrorContains(t, errorOf(store.Open(dir, option)), says)
	}
	require.ErrorIs(t, errorOf(store.Open(dir, store.ReadOnly())), fs.ErrNotExist)
	assert.NoDirExists(t, dir)

	require.ErrorContains(t, errorOf(store.Open("")), "pass a path")
	require.NoError(t, os.WriteFile(dir, []byte("mine"), 0o600))
	require.ErrorContains(t, errorOf(store.Open(dir)), dir)
}

func TestEveryCallFailsOnAClosedDBOrAnEndedContext(t *testing.T) {
	f := onDisk(t)
	f.create("a")
	calls := func(ctx context.Context) []error {
		return []error{
			errorOf(f.events.Create(ctx, newEvent("ns", "b"))),
			errorOf(f.events.Update(ctx, newEvent("ns", "a"))),
			errorOf(f.events.Delete(ctx, "ns", "a", nil)),
			errorOf(f.events.Get(ctx, "ns", "a")),
			errorOf(f.events.List(ctx, "ns", options{FieldSelector: "reason=x"})),
			lastError(f.events.All(ctx, "ns", options{})),
			lastError(f.events.Changes(ctx, "ns", "2")),
			errorOf(f.db.ResourceVersion(ctx)),
			f.db.Compact(ctx, "2"),
			f.db.Transact(ctx, func(*store.Tx) error { return nil }),
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for i, err := range calls(ended) {
		require.ErrorIs(t, err, context.Canceled, "call %d", i)
	}

	require.NoError(t, f.db.Close())
	closedOnly := []error{errorOf(f.events.Watch(t.Context(), "", options{})), errorOf(store.NewCollection(f.db, widgetResource))}
	for i, err := range append(calls(t.Context()), closedOnly...) {
		require.ErrorIs(t, err, store.ErrClosed, "call %d", i)
		assert.Equal(t, 503, codeOf(t, err))
	}
	assert.Equal(t, "2", f.db.Stats().Revision.String())
}

func TestADirectoryThatAnotherProcessHasOpenIsRefused(t *testing.T) {
	const dirVariable = "LOGBOOK_TEST_HELD_DIR"
	if dir := os.Getenv(dirVariable); dir != "" { // this is the second process
		for _, options := range [][]store.Option{nil, {store.ReadOnly()}} {
			_, err := store.Open(dir, options...)
			require.ErrorIs(t, err, store.ErrInUse)
			fmt.Println(err)
		}
		return
	}
	f := onDisk(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	second := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	second.Env = append(os.Environ(), dirVariable+"="+f.dir)
	output, err := second.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Contains(t, string(output), f.dir+" is open in this or another process")
	assert.Equal(t, "2", f.create("a"))
}

func TestAPanicInAFieldIsAnError(t *testing.T) {
	f := &fixture{t: t, resource: eventResource()}
	f.resource.Fields["reason"] = func(e *corev1.Event) string { return e.Related.Name }
	opts := options{FieldSelector: "reason=x"}
	w := f.open().watch(opts)
	f.create("a")
	expect(t, w, "ERROR 500", closed)
	assert.ErrorContains(t, errorOf(f.events.List(t.Context(), "", opts)), "the function of a field panicked: runtime error")
}

func TestTheKindOfAResourceChangesOnlyWhileItIsUnused(t *testing.T) {
	f := onDisk(t)
	renamed := eventResource()
	renamed.Kind = "Happening"
	reopenAsRenamed := func() error {
		require.NoError(t, f.db.Close())
		db, err := store.Open(f.dir)
		require.NoError(t, err)
		defer db.Close()
		return errorOf(store.NewCollection(db, renamed))
	}
	require.ErrorContains(t, errorOf(store.NewCollection(f.db, renamed)), `kind "Event"`, "it is empty, but open")
	f.create("a")
	require.ErrorContains(t, reopenAsRenamed(), `kind "Event"`)
	f.open().delete("a")
	require.NoError(t, reopenAsRenamed())
}

func TestOnlyOneOfTwoRacingPrefixesThatOverlapIsTaken(t *testing.T) {
	f := onDisk(t)
	results := make(chan error)
	for _, prefix := range []string{"/p/", "/p/q/"} {
		go func() {
			resource := eventResource()
			resource.KeyPrefix = prefix
			results <- errorOf(store.NewCollection(f.db, resource))
		}()
	}
	first, second := <-results, <-results
	assert.NotEqual(t, first == nil, second == nil)
}
