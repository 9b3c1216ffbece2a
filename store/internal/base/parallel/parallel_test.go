package parallel_test

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/logbook/logbook/store/internal/base/parallel"
)

func TestEachIndexIsVisitedOnce(t *testing.T) {
	for _, n := range []int{0, 1, 7, 8, 1001} {
		visits := make([]int, n)
		parallel.Ranges(n, 7, func(start, end int) bool {
			for i := start; i < end; i++ {
				visits[i]++
			}
			return true
		})
		assert.Equal(t, slices.Repeat([]int{1}, n), visits)
	}
}

func TestEachWorkerStopsAtAFailure(t *testing.T) {
	var calls atomic.Int64
	parallel.Ranges(1000, 1, func(start, _ int) bool {
		calls.Add(1)
		return start < 10
	})
	assert.InDelta(t, 14.5, calls.Load(), 3.5, "the first 11, and at most one more for each other worker")
}

func TestAPanicReachesTheCaller(t *testing.T) {
	for at := range 50 {
		assert.PanicsWithValue(t, "broken", func() {
			parallel.Ranges(50, 1, func(start, _ int) bool {
				if start == at {
					panic("broken")
				}
				return true
			})
		})
	}
}
