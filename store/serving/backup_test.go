package serving_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/serving"
)

// openWithBackups is for synctest, whose clock starts at 2000-01-01, and stands still while a socket is open.
func openWithBackups(t *testing.T, dir, backups string, registry prometheus.Registerer) *serving.DB {
	t.Helper()
	db := open(t, optionsFor(t, dir, "--admin-socket=false", "--backup-dir", backups, "--backup-interval", "1h", "--backup-keep", "2"), registry)
	synctest.Wait()
	return db
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func namesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestBackupsKeepTheirScheduleAcrossRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, backups, registry := t.TempDir(), filepath.Join(t.TempDir(), "new"), prometheus.NewRegistry()
		began := time.Now()
		for range 3 {
			db := openWithBackups(t, dir, backups, registry)
			assert.Subset(t, gauges(t, registry), map[string]float64{
				"logbook_last_backup_timestamp_seconds": float64(began.Unix()), "logbook_backup_interval_seconds": 3600,
			})
			pass(15 * time.Minute)
			require.NoError(t, db.Close())
		}
		assert.Equal(t, []string{"logbook-20000101T000000Z"}, namesIn(t, backups))

		db := openWithBackups(t, dir, backups, nil)
		pass(75 * time.Minute)
		assert.Equal(t, []string{"logbook-20000101T010000Z", "logbook-20000101T020000Z"}, namesIn(t, backups))
		assert.NoError(t, store.Check(t.Context(), filepath.Join(backups, "logbook-20000101T020000Z")))
		assert.Zero(t, db.Stats().BackgroundFailures)
	})
}

func TestOnlyOldAndUnfinishedBackupsAreRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backups, other := t.TempDir(), open(t, optionsFor(t, t.TempDir(), "--admin-socket=false"), nil)
		for _, name := range []string{"logbook-19980101T000000Z", "logbook-19990101T000000Z", "logbook-20500101T000000Z", "logbook-19970101T000000.5Z", "monday"} {
			require.NoError(t, other.Backup(t.Context(), filepath.Join(backups, name)))
		}
		require.NoError(t, os.Mkdir(filepath.Join(backups, "logbook-19991231T235959Z"), 0o700)) // as a crash leaves it
		compressed := filepath.Join(backups, "logbook-19960101T000000Z")
		require.NoError(t, other.Backup(t.Context(), compressed))
		require.NoError(t, os.Rename(filepath.Join(compressed, "logbook.db"), filepath.Join(compressed, "logbook.db.gz")))

		openWithBackups(t, t.TempDir(), backups, nil)
		assert.Equal(t, []string{
			"logbook-19960101T000000Z", "logbook-19970101T000000.5Z", "logbook-19990101T000000Z", "logbook-20000101T000000Z", "logbook-20500101T000000Z", "monday",
		}, namesIn(t, backups))
	})
}

func TestAFailedBackupRemovesNoneAndIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backups := t.TempDir()
		db := openWithBackups(t, t.TempDir(), backups, nil)
		require.NoError(t, os.WriteFile(filepath.Join(backups, "logbook-20000101T020000Z"), nil, 0o600)) // in the way of the third
		pass(2 * time.Hour)
		assert.EqualValues(t, 1, db.Stats().BackgroundFailures)
		assert.Equal(t, []string{"logbook-20000101T000000Z", "logbook-20000101T010000Z", "logbook-20000101T020000Z"}, namesIn(t, backups))

		pass(time.Minute)
		assert.Equal(t, []string{"logbook-20000101T010000Z", "logbook-20000101T020000Z", "logbook-20000101T020100Z"}, namesIn(t, backups))
	})
}
