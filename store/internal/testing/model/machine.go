package model

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"pgregory.net/rapid"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

// Medium is where the databases of a check are kept.
type Medium struct {
	// New returns what opens a new, empty database.
	New func() Opener
	// Lasts says that an Opener finds the database as it was last closed.
	Lasts bool
}

// Opener opens one database.
type Opener func(...store.Option) (*store.DB, error)

// Check takes stores and the model through random steps, with the default limits and with tiny ones.
func Check(t *testing.T, medium Medium) {
	for name, options := range map[string][]store.Option{
		"defaults":  nil,
		"tiny ring": {store.WithRing(2, 1<<20), store.WithDecodedLimit(16 << 10)},
	} {
		t.Run(name, func(t *testing.T) {
			rapid.Check(t, func(t *rapid.T) {
				m := &machine{model: model{floor: 1}, opener: medium.New(), persistent: medium.Lasts, options: options}
				m.open(t)
				defer func() { require.NoError(t, m.db.Close()) }()
				t.Repeat(rapid.StateMachineActions(m))
				m.ReadWatches(t)
				require.NoError(t, storetest.CheckIntegrity(t.Context(), m.db))
			})
		})
	}
}

// machine does each step to both a store and the model. Its exported methods are the steps.
type machine struct {
	model      model
	opener     Opener
	persistent bool
	options    []store.Option
	db         *store.DB
	events     *store.Collection[*corev1.Event]
	unique     *store.Collection[*corev1.Event] // the same objects, with the type as a unique field
	watches    []*modelWatch
	consumer   *modelConsumer // nil if there is none
}

// labelValuesField is a multi-valued field.
const labelValuesField = "labelValues"

// modelWatch is a watch, and how far it has been read.
type modelWatch struct {
	watch            watch.Interface
	filter           filter
	readThrough      int
	confirmedThrough int // the watch is known to have got this far; it may lag on changes that it skips
	initial          []string
}

var (
	// "n-2/" sorts before "n/", which a comparison of namespaces alone would not give.
	anyNamespace = rapid.SampledFrom([]string{"n", "n-2"})
	anyValue     = rapid.SampledFrom([]string{"x", "y"})
	anyEvent     = rapid.Custom(func(t *rapid.T) *corev1.Event {
		e := NewEvent(anyNamespace.Draw(t, "namespace"), rapid.SampledFrom([]string{"a", "ab", "b"}).Draw(t, "name"))
		e.Reason, e.Type = anyValue.Draw(t, "reason"), anyValue.Draw(t, "type")
		if rapid.Bool().Draw(t, "labelled") {
			e.Labels = map[string]string{"app": anyValue.Draw(t, "app"), "tier": anyValue.Draw(t, "tier")}
		}
		return e
	})
	anyFilter = rapid.Custom(func(t *rapid.T) filter {
		return filter{
			namespace: rapid.SampledFrom([]string{"", "n", "n-2"}).Draw(t, "namespace"),
			labels:    rapid.SampledFrom([]string{"", "", "", "app=x", "app=", "tier=x", "!app", "app in (x,y)"}).Draw(t, "labels"),
			fields: rapid.SampledFrom([]string{
				"", "", "", "reason=x", "reason!=x", "type=x", "reason=y,type=x", "metadata.name=a", "metadata.name=a,reason=x",
				"metadata.namespace=n", "metadata.namespace=n,metadata.name=a", "metadata.name=n/a",
				labelValuesField + "=x", labelValuesField + "!=y", labelValuesField + "=", labelValuesField + "=x," + labelValuesField + "=y",
			}).Draw(t, "fields"),
		}
	})
)

func (m *machine) open(t *rapid.T) {
	var err error
	m.db, err = m.opener(m.options...)
	require.NoError(t, err)
	resource := Resource()
	resource.IndexedFields = append(resource.IndexedFields, labelValuesField)
	resource.MultiValuedFields = map[string]func(*corev1.Event) []string{
		labelValuesField: func(e *corev1.Event) []string { return slices.Collect(maps.Values(e.Labels)) },
	}
	m.events, err = store.NewCollection(m.db, resource)
	require.NoError(t, err)
	resource.UniqueFields = []string{"type"}
	m.unique, err = store.NewCollection(m.db, resource)
	require.NoError(t, err)
}

func (m *machine) anyRev(t *rapid.T) int {
	return rapid.IntRange(max(1, m.model.floor-1), m.model.head()).Draw(t, "revision")
}

func (m *machine) Check(t *rapid.T) {
	stats := m.db.Stats()
	require.Equal(t, strconv.Itoa(m.model.head()), stats.Revision.String())
	require.Equal(t, strconv.Itoa(m.model.floor), stats.Floor.String())
	require.Len(t, m.model.at(m.model.head()), int(stats.Objects))
	changesSomething := func(c modelChange) bool { return c.before != nil }
	require.Equal(t, slices.ContainsFunc(m.model.changes[m.model.floor-1:], changesSomething), stats.HistoryBytes > 0)
}

func (m *machine) Write(t *rapid.T) {
	for _, e := range rapid.SliceOfN(anyEvent, 1, 6).Draw(t, "events") {
		got, err := m.events.Create(t.Context(), e)
		if m.model.current(keyOf(e)) != nil {
			require.True(t, apierrors.IsAlreadyExists(err), "%v", err)
			got, err = m.events.Update(t.Context(), e)
		}
		require.NoError(t, err)
		require.Equal(t, describeObject(m.model.write(keyOf(e), e)), describeObject(got))
	}
}

func (m *machine) UpdateFromAVersion(t *rapid.T) {
	e := withVersion(anyEvent.Draw(t, "event"), m.anyRev(t))
	got, err := m.events.Update(t.Context(), e)
	switch current := m.model.current(keyOf(e)); {
	case current == nil:
		require.True(t, apierrors.IsNotFound(err), "%v", err)
	case current.ResourceVersion != e.ResourceVersion:
		require.True(t, apierrors.IsConflict(err), "%v", err)
	default:
		require.Equal(t, describeObject(m.model.write(keyOf(e), e)), describeObject(got))
	}
}

func (m *machine) GetAndDelete(t *rapid.T) {
	e := anyEvent.Draw(t, "event")
	current := m.model.current(keyOf(e))
	got, err := m.events.Get(t.Context(), e.Namespace, e.Name)
	require.Equal(t, current == nil, apierrors.IsNotFound(err))
	require.Equal(t, describeObject(current), describeObject(got))

	got, err = m.events.Delete(t.Context(), e.Namespace, e.Name, nil)
	require.Equal(t, current == nil, apierrors.IsNotFound(err))
	if current != nil {
		require.Equal(t, describeObject(m.model.write(keyOf(e), nil)), describeObject(got))
	}
}

func (m *machine) WriteWithAUniqueType(t *rapid.T) {
	e := anyEvent.Draw(t, "event")
	current, write := m.model.current(keyOf(e)), m.unique.Update
	if current == nil {
		write = m.unique.Create
	}
	got, err := write(t.Context(), e)
	holders := m.model.list(filter{namespace: e.Namespace, fields: "type=" + e.Type}, m.model.head())
	if len(holders) > 0 && (current == nil || current.Type != e.Type) {
		require.True(t, apierrors.HasStatusCause(err, metav1.CauseTypeFieldValueDuplicate), "%v", err)
		return
	}
	require.NoError(t, err)
	require.Equal(t, describeObject(m.model.write(keyOf(e), e)), describeObject(got))
}

func (m *machine) Patch(t *rapid.T) {
	e := anyEvent.Draw(t, "event")
	patchType, patch := types.MergePatchType, `{"reason":%q}`
	if rapid.Bool().Draw(t, "as operations") {
		patchType, patch = types.JSONPatchType, `[{"op":"replace","path":"/reason","value":%q}]`
	}
	got, err := m.events.Patch(t.Context(), e.Namespace, e.Name, patchType, fmt.Appendf(nil, patch, e.Reason))
	want := m.model.current(keyOf(e)).DeepCopy()
	if want == nil {
		require.True(t, apierrors.IsNotFound(err), "%v", err)
		return
	}
	require.NoError(t, err)
	want.Reason = e.Reason
	require.Equal(t, describeObject(m.model.write(keyOf(e), want)), describeObject(got))
}

func (m *machine) DeleteCollection(t *rapid.T) {
	f := anyFilter.Draw(t, "filter")
	opts := f.options()
	opts.Limit = rapid.Int64Range(0, 2).Draw(t, "limit")
	deleted, err := m.events.DeleteCollection(t.Context(), f.namespace, opts)
	if f.namespace == "" {
		require.True(t, apierrors.IsBadRequest(err), "%v", err)
		return
	}
	require.NoError(t, err)
	want := f.selectFrom(m.model.at(m.model.head()), opts.Limit)
	require.Len(t, want, deleted)
	for _, e := range want {
		m.model.write(keyOf(e), nil)
	}
}

func (m *machine) ListInPagesBetweenWrites(t *rapid.T) {
	f, rev := anyFilter.Draw(t, "filter"), m.model.head()
	opts := f.options()
	opts.Limit = rapid.Int64Range(0, 3).Draw(t, "limit")
	if rapid.Bool().Draw(t, "exact") {
		rev = m.anyRev(t)
		opts.ResourceVersion, opts.ResourceVersionMatch = strconv.Itoa(rev), metav1.ResourceVersionMatchExact
	}
	var got []string
	for {
		page, err := m.events.List(t.Context(), f.namespace, opts)
		if rev < m.model.floor {
			require.True(t, apierrors.IsResourceExpired(err), "%v", err)
			return
		}
		require.NoError(t, err)
		require.Equal(t, strconv.Itoa(rev), page.ResourceVersion)
		for _, e := range page.Items {
			got = append(got, describeObject(e))
		}
		want := m.model.list(f, rev)
		if page.Continue == "" || f.labels+f.fields != "" {
			require.Nil(t, page.RemainingItemCount)
		} else {
			require.EqualValues(t, len(want)-len(got), *page.RemainingItemCount)
		}
		if page.Continue == "" {
			require.Equal(t, want, got)
			return
		}
		require.Len(t, page.Items, int(opts.Limit))
		opts.Continue, opts.ResourceVersion, opts.ResourceVersionMatch = page.Continue, "", ""
		m.Write(t)
		m.GetAndDelete(t)
	}
}

func (m *machine) Changes(t *rapid.T) {
	f, rev := filter{namespace: anyNamespace.Draw(t, "namespace")}, m.anyRev(t)
	var got []string
	for change, err := range m.events.Changes(t.Context(), f.namespace, strconv.Itoa(rev)) {
		if rev < m.model.floor {
			require.True(t, apierrors.IsResourceExpired(err), "%v", err)
			return
		}
		require.NoError(t, err)
		at, err := strconv.Atoi(change.Object.ResourceVersion)
		require.NoError(t, err)
		require.Equal(t, describeObject(m.model.changes[at-2].before), describeObject(change.Previous))
		got = append(got, fmt.Sprint(change.Type, " ", describeObject(change.Object)))
	}
	require.GreaterOrEqual(t, rev, m.model.floor)
	require.Equal(t, m.model.events(f, rev), got)
}

func (m *machine) Watch(t *rapid.T) {
	w := &modelWatch{filter: anyFilter.Draw(t, "filter"), readThrough: m.anyRev(t)}
	version := strconv.Itoa(w.readThrough)
	if rapid.Bool().Draw(t, "from the state") {
		version, w.readThrough = "", m.model.head()
		for _, item := range m.model.list(w.filter, w.readThrough) {
			w.initial = append(w.initial, "ADDED "+item)
		}
	}
	m.startWatch(t, w, version)
	if w.readThrough < m.model.floor {
		require.Equal(t, "ERROR 410", Describe(Next(t, w.watch)))
		return
	}
	m.watches = append(m.watches, w)
}

func (m *machine) startWatch(t *rapid.T, w *modelWatch, version string) {
	opts := w.filter.options()
	opts.ResourceVersion, w.confirmedThrough = version, w.readThrough
	var err error
	w.watch, err = m.events.Watch(t.Context(), w.filter.namespace, opts)
	require.NoError(t, err)
}

func (m *machine) ReadWatches(t *rapid.T) {
	m.watches = slices.DeleteFunc(m.watches, func(w *modelWatch) (ended bool) {
		for _, want := range append(w.initial, m.model.events(w.filter, w.readThrough)...) {
			event := Next(t, w.watch)
			if event.Type == watch.Error {
				require.Equal(t, "ERROR 410", Describe(event))
				require.Less(t, w.confirmedThrough, m.model.floor, "a 410 though nothing it needs is compacted")
				return true
			}
			e := event.Object.(*corev1.Event)
			require.Equal(t, want, fmt.Sprint(event.Type, " ", describeObject(e)))
			rev, _ := strconv.Atoi(e.ResourceVersion)
			w.confirmedThrough = max(w.confirmedThrough, rev)
		}
		if w.confirmedThrough < m.model.floor { // its 410 may be yet to come
			w.watch.Stop()
			return true
		}
		w.initial, w.readThrough = nil, m.model.head()
		return false
	})
}

func (m *machine) Compact(t *rapid.T) {
	rev := m.anyRev(t)
	require.NoError(t, m.db.Compact(t.Context(), strconv.Itoa(rev)))
	m.model.floor = max(m.model.floor, rev)
}

func (m *machine) Reopen(t *rapid.T) {
	if !m.persistent {
		t.Skip("a memory store cannot be reopened")
	}
	m.ReadWatches(t)
	require.NoError(t, m.db.Close())
	m.open(t)
	for _, w := range m.watches {
		_, open := Receive(t, w.watch)
		require.False(t, open, "an event beyond those of the model")
		m.startWatch(t, w, strconv.Itoa(w.readThrough))
	}
}
