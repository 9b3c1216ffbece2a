package proof_test

import (
	"context"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/checker"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

type replicas = []func() (*store.DB, error)

// checkHistories runs the checker on new databases, and requires that the runs
// have exercised what they are for.
func checkHistories(t *testing.T, configure func() checker.Config) (total checker.Report) {
	t.Helper()
	random := newRandom(t)
	for range tier.Pick(1, 1, 10) {
		config := configure()
		config.Seed, config.Clients, config.Calls = random.Uint64(), 8, tier.Pick(250, 500, 2000)
		report, err := checker.Run(t.Context(), config)
		require.NoError(t, err)
		total.Add(report)
	}
	t.Logf("%+v", total)
	for _, count := range []int{total.Expiries, total.Compactions, total.Events, total.Bookmarks, total.TooOld} {
		assert.Positive(t, count, "%+v", total)
	}
	return total
}

func TestHistoriesInMemory(t *testing.T) {
	t.Parallel()
	checkHistories(t, func() checker.Config {
		return checker.Config{Replicas: replicas{func() (*store.DB, error) { return store.OpenMemory(checker.Options()...) }}}
	})
}

func TestHistoriesOnDiskWithReopening(t *testing.T) {
	t.Parallel()
	total := checkHistories(t, func() checker.Config {
		dir := t.TempDir()
		storetest.CleanupDir(t, dir)
		return checker.Config{Replicas: replicas{func() (*store.DB, error) { return store.Open(dir, checker.Options()...) }}, ReopenEvery: 400}
	})
	assert.Greater(t, total.Reopenings, 1)
}

func TestHistoriesOnAFailingDisk(t *testing.T) {
	t.Parallel()
	total := checkHistories(t, func() checker.Config {
		h, failures := newHarness(t.TempDir()), make(chan error)
		storetest.CleanupDir(t, h.dir)
		h.config.BookmarkInterval, h.config.Ring.Entries = checker.BookmarkInterval, checker.RingChanges
		h.options.CheckpointBytes = 4 << 10
		h.intercept = func(operation) error {
			select {
			case err := <-failures:
				return err
			default:
				return nil
			}
		}
		random := newRandom(t)
		failNowAndThen := func(ctx context.Context) error {
			for left := tier.Pick(10, 10, 50); left > 0; {
				var failure error
				if random.IntN(100) == 0 {
					failure, left = syscall.EIO, left-1
				}
				select {
				case failures <- failure:
				case <-ctx.Done():
					return nil
				}
			}
			return nil
		}
		return checker.Config{Replicas: replicas{h.openDB}, ReopenEvery: 100, Disturb: failNowAndThen}
	})
	assert.Positive(t, total.Unknown)
}
