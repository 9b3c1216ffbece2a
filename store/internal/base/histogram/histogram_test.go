package histogram_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/logbook/logbook/store/internal/base/histogram"
)

func TestEachBoundIsInclusive(t *testing.T) {
	assert.True(t, slices.IsSorted(histogram.Bounds[:]))
	var h histogram.Histogram
	var want histogram.Snapshot
	for i, bound := range histogram.Bounds {
		h.Observe(bound)
		h.Observe(bound + 1)
		want.AtMost[i], want.Count, want.Sum = want.Count+1, want.Count+2, want.Sum+2*bound+1
	}
	assert.Equal(t, want, h.Snapshot())
}

func TestTimer(t *testing.T) {
	var h histogram.Histogram
	synctest.Test(t, func(*testing.T) {
		defer h.Start().Stop()
		time.Sleep(3 * time.Second)
	})
	assert.Equal(t, 3*time.Second, h.Snapshot().Sum)
	assert.Zero(t, testing.AllocsPerRun(10, func() { h.Start().Stop() }))
}

func BenchmarkTimer(b *testing.B) {
	var h histogram.Histogram
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			h.Start().Stop()
		}
	})
}
