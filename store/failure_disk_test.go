package store_test

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/base/tasks"
	"github.com/logbook/logbook/store/internal/log/disk"
	"github.com/logbook/logbook/store/internal/log/disk/journal"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

// unsyncableFile fails each sync while broken is set.
type unsyncableFile struct {
	journal.File
	broken *atomic.Bool
}

func (f unsyncableFile) Sync() error {
	if f.broken.Load() {
		return errors.New("the disk is gone")
	}
	return f.File.Sync()
}

func TestALoggerThatPanicsOverAFailedCommitHangsNothing(t *testing.T) {
	var broken atomic.Bool
	logger := slog.New(callingHandler{slog.Default().Handler(), func() { panic("bad logger") }})
	diskOptions := disk.DefaultOptions()
	diskOptions.Reporter = tasks.NewReporter(logger)
	diskOptions.OpenFile = func(path string, flag int) (journal.File, error) {
		file, err := journal.OpenFile(path, flag)
		return unsyncableFile{file, &broken}, err
	}
	commitLog, err := disk.Open(t.TempDir(), diskOptions)
	require.NoError(t, err)
	db, err := access.Open(commitLog, objects.DefaultConfig())
	require.NoError(t, err)
	events := newCollection(t, db, eventResource())

	broken.Store(true)
	assert.NotPanics(t, func() {
		assert.ErrorIs(t, errorOf(events.Create(t.Context(), newEvent("ns", "a"))), store.ErrUnknownOutcome)
	})
	assert.ErrorContains(t, errorOf(events.Create(t.Context(), newEvent("ns", "b"))), "the disk is gone")
	assert.Error(t, storetest.Inside(db).Tasks().CheckWritable(t.Context()), "the health check")
	assert.NoError(t, db.Close())
}
