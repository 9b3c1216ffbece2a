package micro

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/bench/internal/sample"
)

func (f *fixture) watchFromNow(b *testing.B, namespace string) watch.Interface {
	b.Helper()
	w, err := f.events.Watch(b.Context(), namespace, metav1.ListOptions{ResourceVersion: f.db.Stats().Revision.String()})
	require.NoError(b, err)
	return w
}

func BenchmarkUpdateBesideIdleWatchers(b *testing.B) {
	for _, watchers := range []int{0, 5000} {
		b.Run(fmt.Sprint(watchers), func(b *testing.B) {
			f := newFixture(b, 100_000)
			for i := range watchers {
				f.watchFromNow(b, fmt.Sprint("other-", i))
			}
			for b.Loop() {
				check(b, f.update(b.Context(), f.randomObject()))
			}
			wakeups := f.db.Stats().Wakeups
			b.ReportMetric(float64(wakeups), "wakeups")
			require.Zero(b, wakeups)
		})
	}
}

func BenchmarkFanOutTo1000Watchers(b *testing.B) {
	const watchers = 1000
	f := newFixture(b, 0)
	var readers sync.WaitGroup
	for range watchers {
		w := f.watchFromNow(b, "")
		readers.Go(func() {
			for range b.N {
				if event := <-w.ResultChan(); event.Type != watch.Added {
					assert.Fail(b, "wrong event", "%v", event)
					return
				}
			}
		})
	}
	b.ResetTimer()
	for i := range b.N {
		_, err := f.events.Create(b.Context(), sample.Event(i))
		check(b, err)
	}
	readers.Wait()
	b.ReportMetric(float64(watchers*b.N)/b.Elapsed().Seconds(), "deliveries/s")
}
