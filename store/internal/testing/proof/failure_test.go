package proof_test

import (
	"errors"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store"
)

// failNth takes a new database through two openings, and fails the nth write or
// sync. It reports whether there were so many.
func failNth(t *testing.T, nth int, cause error) (reached bool) {
	t.Helper()
	r, p, ctx := newRig(t.TempDir()), newPromises(), t.Context()
	r.options.SegmentBytes = fewSteps
	var failed operation
	var seen int
	r.intercept = func(op operation) error {
		if seen++; seen != nth {
			return nil
		}
		failed = op
		return cause
	}
	var unknown bool
	use := func(db database) error {
		err := db.advance(ctx, scale(8, 26), p)
		if err == nil {
			return nil
		}
		unknown = errors.Is(err, store.ErrUnknownOutcome)
		assert.Equal(t, max(p.head, 1), db.head(), "a write that failed is visible")
		assert.NoError(t, p.verify(ctx, db), "reads must go on")

		switch next := db.advance(ctx, 1, p); {
		case failed.file != archiveName || failed.isSync():
			require.True(t, apierrors.IsServiceUnavailable(next), "writes must be refused, and got %v", next)
		case failed.offset >= 2*pageSize: // a torn write of a meta page may or may not take effect
			assert.NoError(t, next, "a checkpoint that was rolled back must be retried")
		}
		return err
	}
	err := r.with(use)
	if err == nil {
		err = r.with(use)
	}
	if seen < nth {
		require.NoError(t, err)
		return false
	}
	require.ErrorIs(t, err, cause, "the failure of operation %d was not reported", nth)

	r.intercept = nil
	acknowledged := p.head
	require.NoError(t, p.keptBy(ctx, r), "operation %d", nth)
	require.True(t, p.head == acknowledged || unknown, "operation %d: a write that was refused has happened", nth)
	require.NoError(t, p.outlivedBy(ctx, r, 1), "operation %d", nth)
	return true
}

func TestFailingEachWriteOrSyncOfEitherFile(t *testing.T) {
	t.Parallel()
	operations := 0
	for failNth(t, operations+1, syscall.ENOSPC) {
		operations++
	}
	t.Logf("each of %d writes and syncs failed in turn", operations)
	assert.Greater(t, operations, 50)
}
