package store_test

import (
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8sruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// Widget is a user's own cluster-scoped type.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Size int `json:"size"`
}

func (w *Widget) DeepCopyObject() k8sruntime.Object {
	return &Widget{w.TypeMeta, *w.DeepCopy(), w.Size}
}

var widgetResource = store.Resource[*Widget]{APIVersion: "example.com/v1", Name: "widgets", ClusterScoped: true}

func newWidget(name string, size int) *Widget {
	return &Widget{ObjectMeta: metav1.ObjectMeta{Name: name}, Size: size}
}

func newCollection[T codec.Object](t *testing.T, db *store.DB, resource store.Resource[T]) *store.Collection[T] {
	t.Helper()
	c, err := store.NewCollection(db, resource)
	require.NoError(t, err)
	return c
}

func TestTypedAndUnstructuredCollectionsShareTheirObjects(t *testing.T) {
	f, ctx := onDisk(t), t.Context()
	_, err := newCollection(t, f.db, widgetResource).Create(ctx, newWidget("w", 1))
	require.NoError(t, err)
	f.reopen()

	untyped := newCollection(t, f.db, store.Resource[*unstructured.Unstructured]{
		APIVersion: "example.com/v1", Name: "widgets", Kind: "Widget", ClusterScoped: true, Format: codec.CBOR,
	})
	w, err := newCollection(t, f.db, widgetResource).Watch(ctx, "", options{ResourceVersion: "2"})
	require.NoError(t, err)
	_, err = untyped.Modify(ctx, "", "w", func(u *unstructured.Unstructured) error {
		assert.Equal(t, int64(1), u.Object["size"])
		u.Object["size"] = 2
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, 2, next(t, w).Object.(*Widget).Size)
	assert.Empty(t, f.list(options{}).Items)
}

func TestCreateFillsInWhatIsEmptyAndUpdateKeepsIt(t *testing.T) {
	clock := testingclock.NewFakeClock(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC))
	f, ctx := inMemory(t, store.WithClock(clock)), t.Context()
	template := &corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", GenerateName: "web-"}}
	created, err := f.events.Create(ctx, template)
	require.NoError(t, err)
	assert.Regexp(t, `^web-[a-z0-9]{5}$`, created.Name)
	assert.NotEmpty(t, created.UID)
	assert.WithinDuration(t, clock.Now(), created.CreationTimestamp.Time, 0)
	assert.Equal(t, f.get(created.Name), created)
	assert.Empty(t, template.Name)

	clock.Step(time.Second)
	replacement := newEvent("ns", created.Name)
	replacement.Reason = "Replaced"
	updated, err := f.events.Update(ctx, replacement)
	require.NoError(t, err)
	assert.Equal(t, created.UID, updated.UID)
	assert.Equal(t, created.CreationTimestamp, updated.CreationTimestamp)

	for change, err := range f.events.Changes(ctx, "", created.ResourceVersion) {
		require.NoError(t, err)
		assert.Equal(t, created, change.Previous)
		assert.WithinDuration(t, clock.Now(), change.Time, 0)
	}

	imported := newEvent("ns", "imported")
	imported.UID, imported.CreationTimestamp = "given", created.CreationTimestamp
	stored, err := f.events.Create(ctx, imported)
	require.NoError(t, err)
	assert.Equal(t, imported.UID, stored.UID)
	assert.Equal(t, imported.CreationTimestamp, stored.CreationTimestamp)
}

func TestPreconditions(t *testing.T) {
	f, ctx := inMemory(t), t.Context()
	f.create("a")
	stale := f.get("a")
	f.update("a")
	current := f.get("a")

	for _, unmet := range []metav1.Preconditions{{UID: new(types.UID("other"))}, {ResourceVersion: &stale.ResourceVersion}} {
		_, err := f.events.Delete(ctx, "ns", "a", &unmet)
		assert.True(t, apierrors.IsConflict(err), "%v", err)
	}
	_, err := f.events.Delete(ctx, "ns", "a", &metav1.Preconditions{UID: &current.UID, ResourceVersion: &current.ResourceVersion})
	require.NoError(t, err)

	f.create("a")
	current.ResourceVersion = ""
	_, err = f.events.Update(ctx, current)
	assert.True(t, apierrors.IsConflict(err), "an update meant for a deleted object: %v", err)
}

func TestConcurrentModifiesLoseNoUpdate(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		f.create("a")
		var writers sync.WaitGroup
		for range 8 {
			writers.Go(func() {
				for range 50 {
					_, err := f.events.Modify(t.Context(), "ns", "a", func(e *corev1.Event) error { e.Count++; return nil })
					assert.NoError(t, err)
				}
			})
		}
		writers.Wait()
		assert.EqualValues(t, 400, f.get("a").Count)
		assert.Equal(t, "402", f.get("a").ResourceVersion)
	})
}

func TestModifyHoldsNoLockAndReturnsTheCallersError(t *testing.T) {
	f := inMemory(t)
	f.create("a")
	calls := 0
	f.modify("a", func(e *corev1.Event) {
		calls++
		if calls == 1 {
			f.update("a")
		}
		e.Count += 10
	})
	assert.EqualValues(t, 11, f.get("a").Count)

	_, err := f.events.Modify(t.Context(), "ns", "a", func(*corev1.Event) error { return assert.AnError })
	assert.Same(t, assert.AnError, err)
}

func TestLongListsKeepTheirSnapshotWhileTheLoopWrites(t *testing.T) {
	for _, selector := range []string{"", "reason="} {
		onBoth(t, func(t *testing.T, f *fixture) {
			names := numbered(tier.Pick(100, 1500, 1500))
			f.create(names...)
			want := brief(f.list(options{}).Items...)

			var got []string
			for e, err := range f.events.All(t.Context(), "ns", options{FieldSelector: selector}) {
				require.NoError(t, err)
				got = append(got, brief(e)...)
				// More writes than an index looks back over, each ahead of the loop or behind it.
				opposite := names[len(names)-len(got)]
				f.modify(opposite, func(e *corev1.Event) { e.Reason = "Moved" })
				f.delete(opposite)
				f.create(opposite + "-new")
				f.update(opposite + "-new")
				f.update(opposite + "-new")
			}
			assert.Equal(t, want, got)
		})
	}
}

func TestAListThatCompactionOvertakesEndsWith410(t *testing.T) {
	f := inMemory(t)
	names := numbered(1000)
	f.create(names...)
	var last error
	for _, last = range f.events.All(t.Context(), "ns", options{}) {
		f.compact(f.update(names[len(names)-1]))
	}
	assert.True(t, apierrors.IsResourceExpired(last), "%v", last)
}

func TestAnIndexedListLooksOnlyAtItsMatches(t *testing.T) {
	f := &fixture{t: t, resource: eventResource()}
	var looked sync.Map
	f.resource.Fields["type"] = func(e *corev1.Event) string { looked.Store(e.Name, true); return e.Type }
	f.open().create(numbered(100)...)
	f.modify("e00007", func(e *corev1.Event) { e.Reason = "Killing" })
	f.modify("e00008", func(e *corev1.Event) { e.Labels = map[string]string{"app": "web"} })

	assert.Len(t, f.list(options{FieldSelector: "type=,reason!=x,reason=Killing"}).Items, 1)
	assert.Len(t, f.list(options{FieldSelector: "type=", LabelSelector: "app=web"}).Items, 1)
	for name := range looked.Range {
		assert.Contains(t, []string{"e00007", "e00008"}, name)
	}
	assert.Less(t, f.db.Stats().DecodedBytes, int64(2000), "only the matches were decoded for the reader")
}

func heapBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAllStreamsInConstantMemory(t *testing.T) {
	f := inMemory(t)
	f.create(numbered(20_000)...)
	before, seen := heapBytes(), 0
	for _, err := range f.events.All(t.Context(), "", options{}) {
		require.NoError(t, err)
		seen++
		if seen == 20_000 {
			assert.Less(t, heapBytes()-before, int64(100<<10), "a pointer to each item alone would be 160 kB")
		}
	}
	assert.Equal(t, 20_000, seen)
}

func TestDecodedObjectsStayWithinTheirBudgetAndDoNotPileUp(t *testing.T) {
	const budget = 100 << 10
	f := inMemory(t, store.WithDecodedLimit(budget))
	f.create(numbered(1000)...)
	assert.Len(t, f.list(options{}).Items, 1000)
	assert.InDelta(t, budget*0.9, f.db.Stats().DecodedBytes, budget*0.1)

	f = inMemory(t)
	f.create("a")
	churn := func(updates int) int64 {
		for range updates {
			f.update("a")
			f.get("a")
		}
		return f.db.Stats().DecodedBytes
	}
	early := churn(5000)
	assert.Less(t, churn(tier.Pick(10_000, 15_000, 50_000)), 2*early)
}

func TestAReadThatNamesNoVersionStartsAgainIfCompactionOvertakesIt(t *testing.T) {
	for name, read := range map[string]func(*fixture, options) error{
		"List": func(f *fixture, opts options) error { return errorOf(f.events.List(t.Context(), "", opts)) },
		"All":  func(f *fixture, opts options) error { return lastError(f.events.All(t.Context(), "", opts)) },
	} {
		f := &fixture{t: t, resource: eventResource()}
		var once sync.Once
		f.resource.Fields["type"] = func(*corev1.Event) string {
			once.Do(func() { f.compact(f.create("late")) })
			return ""
		}
		f.open().create(numbered(1000)...)
		assert.NoError(t, read(f, options{FieldSelector: "type=Warning"}), name)
	}
}

func TestAStalledReaderOfLargeOldVersionsHoldsFewOfThem(t *testing.T) {
	f, names := onDisk(t), numbered(100)
	var version string
	for _, name := range names {
		f.create(name)
		version = f.modify(name, func(e *corev1.Event) { e.Message = strings.Repeat("x", 256<<10) })
	}
	for _, name := range names {
		f.delete(name)
	}
	f.reopen()

	before, seen := heapBytes(), 0
	check := func(err error) {
		require.NoError(t, err)
		seen++
		if seen%len(names) == 1 {
			assert.Less(t, heapBytes()-before, int64(4<<20), "of 25 MB")
		}
	}
	for _, err := range f.events.All(t.Context(), "", options{ResourceVersion: version, ResourceVersionMatch: exact}) {
		check(err)
	}
	for _, err := range f.events.Changes(t.Context(), "", version) {
		check(err)
	}
	assert.Equal(t, 2*len(names), seen)
}

func TestAdmitDefaultsAndRefuses(t *testing.T) {
	f := &fixture{t: t, resource: eventResource()}
	f.resource.Admit = func(e, old *corev1.Event) (*corev1.Event, error) {
		e = e.DeepCopy()
		switch {
		case e.Name == "renamed":
			e.Name = "other"
		case old == nil:
			e.Count = 5
		case e.Count < old.Count:
			return nil, assert.AnError
		}
		return e, nil
	}
	f.open().create("a")
	assert.EqualValues(t, 5, f.get("a").Count)
	assert.Same(t, assert.AnError, errorOf(f.events.Update(t.Context(), newEvent("ns", "a"))))
	assert.ErrorContains(t, errorOf(f.events.Create(t.Context(), newEvent("ns", "renamed"))), "the Admit function returned")
	assert.Equal(t, "3", f.update("a"))
}

func TestCollectionsOfOneTypeShareTheirDecodedObjects(t *testing.T) {
	f := inMemory(t)
	f.create("a")
	f.get("a")
	once := f.db.Stats().DecodedBytes
	require.NoError(t, errorOf(newCollection(t, f.db, eventResource()).Get(t.Context(), "ns", "a")))
	assert.Equal(t, once, f.db.Stats().DecodedBytes)
}
