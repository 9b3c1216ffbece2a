package proof_test

import (
	"context"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/checker"
)

type replicas = []func() (*store.DB, error)

// checkHistories runs the checker on new databases, and requires that the runs
// have exercised what they are for.
func checkHistories(t *testing.T, configure func() checker.Config) (total checker.Report) {
	t.Helper()
	random := newRandom()
	for range scale(1, 10) {
		config := configure()
		config.Seed, config.Clients, config.Calls = random.Uint64(), 8, scale(500, 2000)
		report, err := checker.Run(t.Context(), config)
		require.NoError(t, err)
		total.Add(report)
	}
	t.Logf("%+v", total)
	for _, count := range []int{total.Expiries, total.Compactions, total.Events, total.Bookmarks, total.Overtaken} {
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
		return checker.Config{Replicas: replicas{func() (*store.DB, error) { return store.Open(dir, checker.Options()...) }}, ReopenEvery: 400}
	})
	assert.Greater(t, total.Reopenings, 1)
}

func TestHistoriesOnAFailingDisk(t *testing.T) {
	t.Parallel()
	total := checkHistories(t, func() checker.Config {
		r, failures := newRig(t.TempDir()), make(chan error)
		r.config.BookmarkInterval, r.config.Ring.Entries = checker.BookmarkInterval, checker.RingChanges
		r.options.CheckpointBytes = 4 << 10
		r.intercept = func(operation) error {
			select {
			case err := <-failures:
				return err
			default:
				return nil
			}
		}
		failNowAndThen := func(ctx context.Context) error {
			random := newRandom()
			for left := scale(10, 50); left > 0; {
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
		return checker.Config{Replicas: replicas{r.openDB}, ReopenEvery: 100, Disturb: failNowAndThen}
	})
	assert.Positive(t, total.Unknown)
}
