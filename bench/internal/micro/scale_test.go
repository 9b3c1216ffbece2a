package micro

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/bench/internal/sample"
	"github.com/logbook/logbook/store"
)

// path is one operation to time. prepare returns the operation, which returns
// how many units of work it did: 1, or its items if they grow with the store.
type path struct {
	name    string
	prepare func(*testing.B, *fixture) func() int
}

// BenchmarkScale times each path at 100,000 Events and at 1,000,000. The second
// figure comes with its ratio to the first.
func BenchmarkScale(b *testing.B) {
	costAt100k := map[string]float64{}
	for _, objects := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			// Room to keep either store decoded. "Open" goes back to the default.
			f := newFixture(b, objects, store.WithDecodedLimit(4<<30))
			f.list(b, "", metav1.ListOptions{}, objects)
			for _, p := range paths {
				b.Run(p.name, func(b *testing.B) {
					operation, units := p.prepare(b, f), 0
					for b.Loop() {
						units += operation()
					}
					cost := float64(b.Elapsed()) / float64(units)
					if units != b.N {
						b.ReportMetric(cost, "ns/item")
					}
					if base, ok := costAt100k[p.name]; ok && objects > 100_000 {
						b.ReportMetric(cost/base, "x-100k")
					} else {
						costAt100k[p.name] = cost
					}
				})
			}
		})
	}
}

func (f *fixture) list(b *testing.B, namespace string, opts metav1.ListOptions, want int) metav1.ListMeta {
	list, err := f.events.List(b.Context(), namespace, opts)
	check(b, err)
	if len(list.Items) != want {
		b.Fatalf("listed %d items, not %d", len(list.Items), want)
	}
	return list.ListMeta
}

// each makes a path of an operation that needs no preparing.
func each(operation func(*testing.B, *fixture)) func(*testing.B, *fixture) func() int {
	return func(b *testing.B, f *fixture) func() int {
		return func() int { operation(b, f); return 1 }
	}
}

var paths = []path{
	{"Get", each(get)},
	{"NamespaceList", each(func(b *testing.B, f *fixture) {
		f.list(b, sample.Namespace(f.randomObject()), metav1.ListOptions{}, sample.PerNamespace)
	})},
	{"PageOf500", preparePaging},
	{"FullList", func(b *testing.B, f *fixture) func() int {
		return func() int { f.list(b, "", metav1.ListOptions{}, f.objects); return f.objects }
	}},
	{"Update", each(func(b *testing.B, f *fixture) { check(b, f.update(b.Context(), f.randomObject())) })},
	{"DeleteAndCreate", each(deleteAndCreate)},
	{"WriteToWatcher", prepareWatcher},
	{"ExactNamespaceList", prepareExactList},
	{"Changes1000", prepareChanges},
	{"IndexedList", prepareIndexedList},
	{"Open", prepareOpen},
	{"GetWithDefaultBudget", func(b *testing.B, f *fixture) func() int {
		f.list(b, "", metav1.ListOptions{}, f.objects) // decodes as many as fit
		return each(get)(b, f)
	}},
}

func get(b *testing.B, f *fixture) {
	i := f.randomObject()
	_, err := f.events.Get(b.Context(), sample.Namespace(i), sample.Name(i))
	check(b, err)
}

func preparePaging(b *testing.B, f *fixture) func() int {
	opts := metav1.ListOptions{Limit: 500}
	return func() int {
		opts.Continue = f.list(b, "", opts, 500).Continue
		return 1
	}
}

func deleteAndCreate(b *testing.B, f *fixture) {
	event := sample.Event(f.randomObject())
	_, err := f.events.Delete(b.Context(), event.Namespace, event.Name, nil)
	check(b, err)
	_, err = f.events.Create(b.Context(), event)
	check(b, err)
}

func prepareWatcher(b *testing.B, f *fixture) func() int {
	w := f.watchFromNow(b, "")
	return func() int {
		check(b, f.update(b.Context(), f.randomObject()))
		if event := <-w.ResultChan(); event.Type != watch.Modified {
			b.Fatalf("got %v", event)
		}
		return 1
	}
}

// prepareExactList reads a namespace of which every object has since changed.
func prepareExactList(b *testing.B, f *fixture) func() int {
	opts := metav1.ListOptions{ResourceVersion: f.db.Stats().Revision.String(), ResourceVersionMatch: metav1.ResourceVersionMatchExact}
	for i := range sample.PerNamespace {
		check(b, f.update(b.Context(), i))
	}
	return func() int { f.list(b, sample.Namespace(0), opts, sample.PerNamespace); return 1 }
}

func prepareChanges(b *testing.B, f *fixture) func() int {
	since := f.db.Stats().Revision.String()
	for range 1000 {
		check(b, f.update(b.Context(), f.randomObject()))
	}
	return func() int {
		changes := 0
		for _, err := range f.events.Changes(b.Context(), "", since) {
			check(b, err)
			changes++
		}
		require.Equal(b, 1000, changes)
		return 1
	}
}

func prepareIndexedList(b *testing.B, f *fixture) func() int {
	list := func() int {
		f.list(b, "", metav1.ListOptions{FieldSelector: subjectField + "=" + sample.Subject(f.randomObject())}, sample.PerSubject)
		return 1
	}
	list() // builds the index
	return list
}

func prepareOpen(b *testing.B, f *fixture) func() int {
	require.NoError(b, f.db.Compact(b.Context(), f.db.Stats().Revision.String()))
	return func() int {
		require.NoError(b, f.db.Close())
		f.open(b)
		return f.objects
	}
}
