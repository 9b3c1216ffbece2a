package micro

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/logbook/logbook/bench/internal/bare"
	"github.com/logbook/logbook/bench/internal/sample"
	"github.com/logbook/logbook/codec"
)

// BenchmarkOneDurableWriter takes turns with a bare log, so that both meet the
// same disk. A turn is long enough to include checkpoints.
func BenchmarkOneDurableWriter(b *testing.B) {
	const turn = 5000
	f := newFixture(b, 100_000)
	limit, err := bare.Create(b.TempDir())
	require.NoError(b, err)
	defer limit.Close()
	var bareTime time.Duration
	n := 0
	for ; b.Loop(); n++ {
		if n%turn == 0 {
			b.StopTimer()
			began := time.Now()
			for range turn {
				check(b, limit.Append())
			}
			bareTime += time.Since(began)
			b.StartTimer()
		}
		_, err := f.events.Create(b.Context(), sample.Event(f.objects+n))
		check(b, err)
	}
	bareEach := float64(bareTime) / float64((n+turn-1)/turn*turn)
	b.ReportMetric(bareEach, "bare-ns/op")
	b.ReportMetric(float64(b.Elapsed())/float64(n)/bareEach, "x-bare")
}

func BenchmarkDurableWriters(b *testing.B) {
	for _, writers := range []int{16, 256} {
		b.Run(fmt.Sprint(writers), func(b *testing.B) {
			f := newFixture(b, 0)
			var created atomic.Int64
			var all sync.WaitGroup
			b.ResetTimer()
			for range writers {
				all.Go(func() {
					for i := int(created.Add(1)); i <= b.N; i = int(created.Add(1)) {
						if _, err := f.events.Create(b.Context(), sample.Event(i)); err != nil {
							assert.NoError(b, err)
							return
						}
					}
				})
			}
			all.Wait()
			stats := f.db.Stats()
			require.EqualValues(b, b.N, stats.Objects)
			b.ReportMetric(float64(stats.Transactions)/float64(stats.Batches), "writes/sync")
		})
	}
}

func BenchmarkCodec(b *testing.B) {
	event := sample.Event(1)
	for _, format := range []codec.Format{codec.Protobuf, codec.JSON, codec.CBOR} {
		c, err := codec.New[*corev1.Event](corev1.SchemeGroupVersion.WithKind("Event"), format)
		require.NoError(b, err)
		data, err := c.Encode(event)
		require.NoError(b, err)
		b.Run(fmt.Sprint(format, "/encode"), func(b *testing.B) {
			for b.Loop() {
				_, err := c.Encode(event)
				check(b, err)
			}
			b.ReportMetric(float64(len(data)), "encoded-B")
		})
		b.Run(fmt.Sprint(format, "/decode"), func(b *testing.B) {
			for b.Loop() {
				_, err := c.Decode(data)
				check(b, err)
			}
		})
	}
}
