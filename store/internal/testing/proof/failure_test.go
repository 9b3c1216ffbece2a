package proof_test

import (
	"errors"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// failNth takes a new database through two openings, and fails the nth write or
// sync. It reports whether there were so many.
func failNth(t *testing.T, nth int, cause error) (reached bool) {
	t.Helper()
	h, want, ctx := newHarness(t.TempDir()), newExpected(), t.Context()
	h.options.SegmentBytes = tinySegment
	var failed operation
	var seen int
	h.intercept = func(op operation) error {
		seen++
		if seen != nth {
			return nil
		}
		failed = op
		return cause
	}
	var unknown bool
	use := func(db database) error {
		err := db.runSteps(ctx, tier.Pick(2, 8, 26), want)
		if err == nil {
			return nil
		}
		unknown = errors.Is(err, store.ErrUnknownOutcome)
		assert.Equal(t, max(want.head, 1), db.head(), "a write that failed is visible")
		assert.NoError(t, want.verify(ctx, db), "reads must go on")

		switch next := db.runSteps(ctx, 1, want); {
		case failed.file != boltName || failed.isSync():
			require.True(t, apierrors.IsServiceUnavailable(next), "writes must be refused, and got %v", next)
		case failed.offset >= 2*pageSize: // a torn write of a meta page may or may not take effect
			assert.NoError(t, next, "a checkpoint that was rolled back must be retried")
		}
		return err
	}
	err := h.with(use)
	if err == nil {
		err = h.with(use)
	}
	if seen < nth {
		require.NoError(t, err)
		return false
	}
	require.ErrorIs(t, err, cause, "the failure of operation %d was not reported", nth)

	h.intercept = nil
	acknowledged := want.head
	require.NoError(t, want.reopenAndVerify(ctx, h), "operation %d", nth)
	require.True(t, want.head == acknowledged || unknown, "operation %d: a write that was refused has happened", nth)
	require.NoError(t, want.reopenAndWrite(ctx, h, 1), "operation %d", nth)
	return true
}

// noroom_test.go has the writes that fail for lack of room. A sync that does is as fatal as any other.
func TestASyncThatFindsNoRoomIsFatal(t *testing.T) {
	t.Parallel()
	for _, file := range dataFiles {
		h := newHarness(t.TempDir())
		var armed atomic.Bool
		h.intercept = func(op operation) error {
			if op.isSync() && op.file == file && armed.CompareAndSwap(true, false) {
				return syscall.ENOSPC
			}
			return nil
		}
		db := h.mustOpen(t)
		armed.Store(true)
		err := db.runSteps(t.Context(), 100, newExpected())
		require.ErrorIs(t, err, syscall.ENOSPC)
		assert.NotErrorIs(t, err, store.ErrFull)
		assert.True(t, apierrors.IsServiceUnavailable(db.runSteps(t.Context(), 1, newExpected())), "writes must be refused")
	}
}

func TestFailingEachWriteOrSyncOfEitherFile(t *testing.T) {
	t.Parallel()
	operations := 0
	for failNth(t, operations+1, syscall.EIO) {
		operations++
	}
	t.Logf("each of %d writes and syncs failed in turn", operations)
	assert.Greater(t, operations, tier.Pick(30, 50, 50))
}
