package txsize_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/addon/txsize"
)

// recordingJob takes at most limit items at once, and never a negative one.
func recordingJob(limit int, committed *[]int) txsize.Job[int] {
	return txsize.Job[int]{Max: 8, IsItemError: apierrors.IsBadRequest, Commit: func(_ context.Context, batch []int) (int, error) {
		switch {
		case len(batch) > limit:
			return len(batch), apierrors.NewRequestEntityTooLargeError("too many")
		case slices.Min(batch) < 0:
			return len(batch), apierrors.NewBadRequest("negative")
		}
		*committed = append(*committed, batch...)
		return len(batch), nil
	}}
}

func TestEachItemIsCommittedOnceAndInOrder(t *testing.T) {
	items := []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}
	for limit := 1; limit < 10; limit++ {
		var committed []int
		job := recordingJob(limit, &committed)
		left, err := job.Run(t.Context(), items)
		require.NoError(t, err)
		assert.Empty(t, left)
		assert.Equal(t, items, committed)
	}
}

func TestABadItemEndsTheJobUnlessItIsSkipped(t *testing.T) {
	var committed, skipped []int
	job := recordingJob(8, &committed)
	left, err := job.Run(t.Context(), []int{1, 2, -3, 4, -5})
	assert.True(t, apierrors.IsBadRequest(err))
	assert.Equal(t, []int{-3, 4, -5}, left)

	job.Skip = func(_ context.Context, item int, _ error) error { skipped = append(skipped, item); return nil }
	_, err = job.Run(t.Context(), left)
	require.NoError(t, err)
	assert.Equal(t, [][]int{{1, 2, 4}, {-3, -5}}, [][]int{committed, skipped})
}

func TestAnyOtherFailureIsTriedOnce(t *testing.T) {
	tries := 0
	job := txsize.Job[int]{Max: 8, Commit: func(_ context.Context, batch []int) (int, error) { tries++; return len(batch), assert.AnError }}
	left, err := job.Run(t.Context(), []int{1, 2})
	require.ErrorIs(t, err, assert.AnError)
	assert.Equal(t, []int{1, 2}, left)
	assert.Equal(t, 1, tries)
}
