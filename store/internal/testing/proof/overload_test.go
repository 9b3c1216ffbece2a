package proof_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// The tests that measure the heap are not parallel, so nothing else runs beside them.
func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // for what sync.Pools held
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// sized returns an object whose content is of about so many bytes, and differs for each n.
func sized(name string, n, size int) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name},
		Data:       map[string]string{"text": fmt.Sprint(n, strings.Repeat("x", size))},
	}
}

func TestWatchersThatNeverReadHoldBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const objectSize, ringBytes = 1 << 10, 256 << 10
		watchers := tier.Pick[int64](500, 2000, 10_000)
		h, ctx := newHarness(t.TempDir()), t.Context()
		h.config.Ring.Bytes, h.options.SegmentBytes = ringBytes, 1<<20
		h.config.DecodedLimit = 8 * ringBytes // an eighth is for the replaced versions that watchers share
		db := h.mustOpen(t)
		_, err := db.maps.Create(ctx, sized("a", 0, objectSize))
		require.NoError(t, err)
		written := 0
		update := func(times int) {
			for range times {
				written++
				_, err := db.maps.Update(ctx, sized("a", written, objectSize))
				require.NoError(t, err)
			}
			synctest.Wait()
		}

		update(1000) // so that the watchers start off the ring, where each reads a history of its own
		unwatched := heapBytes()
		var w watch.Interface
		for range watchers {
			w, err = db.maps.Watch(ctx, "", metav1.ListOptions{ResourceVersion: "2"})
			require.NoError(t, err)
		}
		synctest.Wait()
		stalled := heapBytes()
		more := tier.Pick(1000, 3000, 15_000)
		update(more)
		growth := heapBytes() - stalled

		t.Logf("a stalled watcher holds %d bytes; %d MB more of writes added %d kB", (stalled-unwatched)/watchers, more*objectSize/1e6, growth/1e3)
		assert.Equal(t, watchers, db.Stats().Watchers)
		assert.Less(t, (stalled-unwatched)/watchers, int64(64<<10))
		assert.Less(t, growth, int64(more*objectSize/2))
		for rev := 3; rev < 3+written; rev++ {
			require.Equal(t, fmt.Sprint(rev), (<-w.ResultChan()).Object.(*corev1.ConfigMap).ResourceVersion)
		}
	})
}

func TestWritersFasterThanTheDiskWaitOrAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const writers, objectSize, segmentBytes, queueLimit = 4000, 16 << 10, 1 << 20, 2 << 20
		h, ctx := newHarness(t.TempDir()), t.Context()
		h.options.SegmentBytes, h.config.QueueLimit = segmentBytes, queueLimit
		var stalled atomic.Bool
		recovered := make(chan struct{})
		h.intercept = func(op operation) error {
			if op.file == boltName && stalled.Load() {
				<-recovered
			}
			return nil
		}
		db := h.mustOpen(t)
		idle := heapBytes()

		stalled.Store(true)
		var stored, refused atomic.Int64
		for i := range writers {
			go func() {
				switch _, err := db.maps.Create(ctx, sized(fmt.Sprint("m", i), i, objectSize)); {
				case apierrors.IsTooManyRequests(err):
					refused.Add(1)
				case assert.NoError(t, err):
					stored.Add(1)
				}
			}()
			synctest.Wait()
		}
		waiting, growth := writers-stored.Load()-refused.Load(), heapBytes()-idle
		t.Logf("of %d MB offered to a stalled disk, %d writes were stored, %d waited and %d were refused, in %d MB of heap",
			writers*objectSize/1_000_000, stored.Load(), waiting, refused.Load(), growth/1e6)
		assert.InDelta(t, 2*segmentBytes/objectSize, stored.Load(), 4, "what the journal has room for")
		assert.InDelta(t, queueLimit/objectSize, waiting, 4, "what the queue has room for")
		assert.Less(t, growth, int64(4*(2*segmentBytes+queueLimit)))

		close(recovered)
		synctest.Wait()
		assert.EqualValues(t, writers, stored.Load()+refused.Load())
		require.NoError(t, db.Close())
		assert.Equal(t, stored.Load(), h.mustOpen(t).Stats().Objects)
	})
}

func TestRacingWritersStopAtTheQuotaAndDeletesFreeIt(t *testing.T) {
	t.Parallel()
	const quota, objectSize = 1 << 20, 8 << 10
	h, ctx := newHarness(t.TempDir()), t.Context()
	h.config.SizeLimit, h.options.SegmentBytes = quota, 256<<10
	db := h.mustOpen(t)
	var next atomic.Int64
	for range tier.Pick(2, 10, 40) {
		var writers sync.WaitGroup
		for range 8 {
			writers.Go(func() {
				var err error
				for err == nil {
					_, err = db.maps.Create(ctx, sized(fmt.Sprint("m", next.Add(1)), 0, objectSize))
				}
				assert.ErrorIs(t, err, store.ErrFull)
			})
		}
		writers.Wait()
		full := db.Stats()
		require.LessOrEqual(t, full.LiveBytes+full.HistoryBytes, int64(quota))
		require.Greater(t, full.LiveBytes, int64(quota-2*objectSize))

		list, err := db.maps.List(ctx, "", metav1.ListOptions{})
		for _, m := range list.Items {
			_, deleteErr := db.maps.Delete(ctx, m.Namespace, m.Name, nil)
			err = errors.Join(err, deleteErr)
		}
		require.NoError(t, errors.Join(err, db.Compact(ctx, db.Stats().Revision.String())))
		require.Zero(t, db.Stats().LiveBytes+db.Stats().HistoryBytes)
	}
	assert.Less(t, db.Stats().DiskBytes, int64(5*quota))
}
