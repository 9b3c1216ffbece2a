package proof_test

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// moment is an operation of a recorded life, and what had been promised before it.
type moment struct {
	operation
	failed      bool
	head, floor int64
}

// life is the I/O of a database through steps, compactions, reopenings, and
// failed syncs of the journal, whose writes stay in the page cache.
type life struct {
	born     image
	moments  []moment
	promises *promises
}

func recordLife(t *testing.T, random *rand.Rand, checkpointBytes, openings int) life {
	t.Helper()
	r := newRig(t.TempDir())
	require.NoError(t, r.mustOpen(t).Close())
	l := life{born: r.image(t), promises: newPromises()}

	var recording sync.Mutex
	var promised moment
	syncsToFailure := 0
	r.options.SegmentBytes, r.options.CheckpointBytes = fewSteps, checkpointBytes
	r.intercept = func(op operation) (err error) {
		recording.Lock()
		defer recording.Unlock()
		if op.isSync() && op.file != archiveName {
			if syncsToFailure--; syncsToFailure == 0 {
				err = syscall.EIO
			}
		}
		op.data = bytes.Clone(op.data)
		l.moments = append(l.moments, moment{op, err != nil, promised.head, promised.floor})
		return err
	}
	for opening := range openings {
		syncsToFailure = opening % 2 * (1 + random.IntN(20))
		err := r.with(func(db database) (err error) {
			err = l.promises.verify(t.Context(), db)
			for steps := 0; err == nil && steps < 16; steps++ {
				recording.Lock()
				promised.head, promised.floor = l.promises.head, l.promises.floor
				recording.Unlock()
				err = db.advance(t.Context(), 1, l.promises)
			}
			return err
		})
		if err != nil {
			require.ErrorIs(t, err, syscall.EIO)
		}
	}
	return l
}

func TestPowerLossAtEverySyncLosesNothingThatWasPromised(t *testing.T) {
	t.Parallel()
	random, r := newRandom(), newRig(t.TempDir())
	var syncs, losses int
	for i := range scale(1, 4) {
		l := recordLife(t, random, []int{never, fewSteps}[i%2], scale(3, 6))
		d := drive{synced: l.born, unsynced: map[string][]operation{}}
		for n, m := range l.moments {
			if !m.isSync() {
				d.write(m.operation)
				continue
			}
			for _, f := range []fate{dropped, reordered, torn, kept} {
				p := l.promises.clone()
				p.head, p.floor = m.head, m.floor
				r.install(t, d.losePower(random, f))
				require.NoError(t, p.outlivedBy(t.Context(), r, 1), "life %d, power lost at operation %d, a sync of %s", i, n, m.file)
				losses++
			}
			if syncs++; m.failed {
				d.sync(m.file, random, reordered)
			} else {
				d.sync(m.file, random, kept)
			}
		}
		assert.Empty(t, d.unsynced, "writes that no sync followed")
	}
	t.Logf("%d losses of power, at %d syncs", losses, syncs)
}
