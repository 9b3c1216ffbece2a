package store_test

import (
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store"
)

func TestMustExistCreatesNothing(t *testing.T) {
	empty := t.TempDir()
	for _, dir := range []string{empty, filepath.Join(empty, "typo")} {
		_, err := store.Open(dir, store.WithMustExist(), store.WithLockWait(time.Hour))
		require.ErrorIs(t, err, fs.ErrNotExist)
		assert.ErrorContains(t, err, dir+" holds no database")
	}
	entries, err := os.ReadDir(empty)
	require.NoError(t, err)
	assert.Empty(t, entries)

	f := onDisk(t)
	f.create("a")
	f.options = []store.Option{store.WithMustExist()}
	f.reopen()
	assert.Equal(t, "3", f.create("b"))
}

func TestOpenWaitsForTheLockAndTakesItPromptly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, quiet := onDisk(t), store.WithLogger(slog.New(slog.DiscardHandler))
		began := time.Now()
		_, err := store.Open(f.dir, quiet, store.WithLockWait(time.Second))
		require.ErrorIs(t, err, store.ErrInUse)
		assert.ErrorContains(t, err, "after 1s")
		assert.Equal(t, time.Second, time.Since(began))

		f.create("a")
		old := f.db
		time.AfterFunc(time.Second, func() { assert.NoError(t, old.Close()) })
		f.options = []store.Option{quiet, store.WithLockWait(time.Minute)}
		assert.Equal(t, "3", f.open().create("b"))
		assert.Less(t, time.Since(began), 2*time.Second+10*time.Millisecond)
	})
	_, err := store.Open(t.TempDir(), store.WithLockWait(-1))
	assert.ErrorContains(t, err, "WithLockWait needs 0 or more")
}
