package micro

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/bench/internal/sample"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

// BenchmarkFirstSync mirrors generated Events from a source in memory to an
// empty database on disk, and ends when all are durable.
func BenchmarkFirstSync(b *testing.B) {
	const objects = 100_000
	source := mirror.Source{Name: "east", ListerWatcher: eventsInMemory(objects)}
	for _, kind := range []struct {
		name string
		open func(*store.DB) (*mirror.Mirror[*corev1.Event], error)
	}{
		{"mirror", func(db *store.DB) (*mirror.Mirror[*corev1.Event], error) {
			return mirror.New(db, store.Resource[*corev1.Event]{APIVersion: "v1", Name: "events"})
		}},
		{"event-archive", func(db *store.DB) (*mirror.Mirror[*corev1.Event], error) {
			m, _, err := mirror.NewEventArchive(db, series.Config{})
			return m, err
		}},
	} {
		b.Run(kind.name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				f := newFixture(b, 0)
				m, err := kind.open(f.db)
				require.NoError(b, err)
				b.StartTimer()

				require.NoError(b, m.Follow(source))
				require.NoError(b, m.WaitForSync(b.Context()))

				b.StopTimer()
				require.EqualValues(b, objects, f.occurrences(b))
				require.NoError(b, f.db.Close())
				b.StartTimer()
			}
			b.ReportMetric(float64(b.N)*objects/b.Elapsed().Seconds(), "events/s")
		})
	}
}

// eventsInMemory lists sample Events in pages, and never changes.
func eventsInMemory(count int) cache.ListerWatcher {
	events := make([]corev1.Event, count)
	for i := range events {
		events[i] = *sample.Event(i)
		events[i].ResourceVersion = fmt.Sprint(i + 1)
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(_ context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			first, _ := strconv.Atoi(opts.Continue) // 0 for the first page
			end := min(first+int(opts.Limit), count)
			page := &corev1.EventList{ListMeta: metav1.ListMeta{ResourceVersion: fmt.Sprint(count)}, Items: events[first:end]}
			if end < count {
				page.Continue = fmt.Sprint(end)
			}
			return page, nil
		},
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil },
	}
}
