package proof_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/base/tasks"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

func TestAFailedFirstCompactionIsReportedAndTheFileLevelsOff(t *testing.T) {
	tier.SkipIfShort(t)
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const keys, objectSize, updatesPerMinute = 100, 4 << 10, 3
		h := newHarness(t.TempDir())
		var reported strings.Builder
		var diskIsFull atomic.Bool
		h.config.Reporter, h.config.Retention = tasks.NewReporter(slog.New(slog.NewTextHandler(&reported, nil))), 5*time.Minute
		h.options.SegmentBytes = 256 << 10
		h.intercept = func(op operation) error {
			if op.file == boltName && diskIsFull.Load() {
				return syscall.ENOSPC
			}
			return nil
		}
		db, written := h.mustOpen(t), 0
		churn := func(minutes int, fullMeanwhile bool) store.Stats {
			for range minutes {
				for range keys * updatesPerMinute {
					write := db.maps.Update
					if written < keys {
						write = db.maps.Create
					}
					_, err := write(t.Context(), sized(fmt.Sprint("m", written%keys), written, objectSize))
					require.NoError(t, err)
					written++
				}
				diskIsFull.Store(fullMeanwhile)
				time.Sleep(time.Minute)
				synctest.Wait()
				diskIsFull.Store(false)
			}
			return db.Stats()
		}

		const bytesPerMinute = keys * updatesPerMinute * objectSize
		failed := churn(5, true)
		require.Equal(t, 1, strings.Count(reported.String(), "compaction failed"), reported.String())
		assert.Contains(t, reported.String(), syscall.ENOSPC.Error())
		assert.Greater(t, failed.HistoryBytes, int64(4.5*bytesPerMinute))

		caughtUp := churn(2, false)
		assert.Less(t, caughtUp.HistoryBytes, int64(4.5*bytesPerMinute))
		assert.Less(t, churn(10, false).DiskBytes, caughtUp.DiskBytes+2*bytesPerMinute)
	})
}

func TestAKillWhileCompactingEverythingAwayKeepsTheVersion(t *testing.T) {
	tier.SkipIfShort(t)
	t.Parallel()
	const keys = 1500 // more garbage than one step frees
	h, ctx := newHarness(t.TempDir()), t.Context()
	db := h.mustOpen(t)
	for _, deleting := range []bool{false, true} {
		require.NoError(t, db.Transact(ctx, func(tx *store.Tx) (err error) {
			for i := 0; i < keys && err == nil; i++ {
				if name := fmt.Sprint("m", i); deleting {
					_, err = db.maps.In(tx).Delete("ns", name, nil)
				} else {
					_, err = db.maps.In(tx).Create(sized(name, i, 10))
				}
			}
			return err
		}))
	}
	last := db.head()
	require.NoError(t, db.Close())
	emptied := h.readFiles(t)

	garbageLeft := map[int64]bool{}
	for nth, interrupted := int64(1), true; interrupted; nth++ {
		config := childConfig{Dir: h.install(t, emptied).dir, Phase: compaction, Nth: nth, CompactOnly: true}
		interrupted = kill(t, config, time.Minute, newExpected())[compaction]

		db := h.mustOpen(t)
		garbageLeft[db.Stats().HistoryBytes] = true
		require.Zero(t, db.Stats().Objects, "kill %d brought an object back", nth)
		created, err := db.maps.Create(ctx, sized("m0", 0, 10))
		require.NoError(t, err)
		require.Equal(t, fmt.Sprint(last+1), created.ResourceVersion, "kill %d", nth)
		require.NoError(t, db.Compact(ctx, created.ResourceVersion))
		require.Zero(t, db.Stats().HistoryBytes, "kill %d", nth)
		require.NoError(t, db.Close())
	}
	assert.Greater(t, len(garbageLeft), 2, "some kill must leave part of the garbage")
}

func TestAZeroedFreelistACutAndAFlippedValueAreNamed(t *testing.T) {
	t.Parallel()
	_, s := newSampleDBs(t)
	pages := readLayout(t, s)
	text := []byte(generated("lone", itemName(10), 10).Data["text"])
	for what, d := range map[string]damage{
		"a zeroed freelist": zero(at(pages.freelist, 0), pageSize),
		"a cut":             cut(at(pages.branch, 0)),
		"a flipped value":   func(content []byte) []byte { return bytes.ReplaceAll(content, text, flip(3, 1)(bytes.Clone(text))) },
	} {
		_, err := s.checkDamage(t, boltName, d, what)
		assert.Error(t, err, what)
	}
}
