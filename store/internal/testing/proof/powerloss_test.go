package proof_test

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/testing/tier"
)

// recordedOp is an operation of a recording, and what had been acknowledged before it.
type recordedOp struct {
	operation
	failed      bool
	head, floor int64
}

// recording is the I/O of a database through steps, compactions, reopenings, and
// failed syncs of the journal, whose writes stay in the page cache.
type recording struct {
	initial  fileSet
	ops      []recordedOp
	expected *expected
}

func recordIO(t *testing.T, random *rand.Rand, checkpointBytes, openings int) recording {
	t.Helper()
	h := newHarness(t.TempDir())
	require.NoError(t, h.mustOpen(t).Close())
	rec := recording{initial: h.readFiles(t), expected: newExpected()}

	var mu sync.Mutex
	var acknowledged recordedOp
	syncsToFailure := 0
	h.options.SegmentBytes, h.options.CheckpointBytes = tinySegment, checkpointBytes
	h.intercept = func(op operation) (err error) {
		mu.Lock()
		defer mu.Unlock()
		if op.isSync() && op.file != boltName {
			syncsToFailure--
			if syncsToFailure == 0 {
				err = syscall.EIO
			}
		}
		op.data = bytes.Clone(op.data)
		rec.ops = append(rec.ops, recordedOp{op, err != nil, acknowledged.head, acknowledged.floor})
		return err
	}
	for opening := range openings {
		syncsToFailure = opening % 2 * (1 + random.IntN(20))
		err := h.with(func(db database) (err error) {
			err = rec.expected.verify(t.Context(), db)
			for steps := 0; err == nil && steps < 16; steps++ {
				mu.Lock()
				acknowledged.head, acknowledged.floor = rec.expected.head, rec.expected.floor
				mu.Unlock()
				err = db.runSteps(t.Context(), 1, rec.expected)
			}
			return err
		})
		if err != nil {
			require.ErrorIs(t, err, syscall.EIO)
		}
	}
	return rec
}

func TestPowerLossAtEverySyncLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	random, h := newRandom(t), newHarness(t.TempDir())
	all := []sectorOutcome{dropped, reordered, torn, kept}
	outcomes := tier.Pick(all[:2], all, all)
	var syncs, losses int
	for i := range tier.Pick(1, 1, 4) {
		rec := recordIO(t, random, []int{noBackgroundCheckpoint, tinySegment}[i%2], tier.Pick(1, 2, 6))
		d := simulatedDisk{synced: rec.initial, unsynced: map[string][]operation{}}
		for n, op := range rec.ops {
			if !op.isSync() {
				d.write(op.operation)
				continue
			}
			for _, outcome := range outcomes {
				want := rec.expected.clone()
				want.head, want.floor = op.head, op.floor
				h.install(t, d.losePower(random, outcome))
				require.NoError(t, want.reopenAndWrite(t.Context(), h, 1), "recording %d, power lost at operation %d, a sync of %s", i, n, op.file)
				losses++
			}
			syncs++
			if op.failed {
				d.sync(op.file, random, reordered)
			} else {
				d.sync(op.file, random, kept)
			}
		}
		assert.Empty(t, d.unsynced, "writes that no sync followed")
	}
	t.Logf("%d losses of power, at %d syncs", losses, syncs)
}
