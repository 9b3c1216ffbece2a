package store_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

var databaseFiles = []string{"logbook.db", "journal-0", "journal-1"}

func TestShrinkLeavesAboutTheLiveSize(t *testing.T) {
	tier.SkipIfShort(t)
	f := onDisk(t)
	for _, name := range numbered(200) {
		e := newEvent("ns", name)
		e.Message = strings.Repeat("x", 1<<20)
		_, err := f.events.Create(t.Context(), e)
		require.NoError(t, err)
	}
	for _, name := range numbered(199) {
		f.delete(name)
	}
	f.compact(f.create("small"))
	f.update("small")
	assert.ErrorIs(t, store.Shrink(t.Context(), f.dir), store.ErrInUse)
	require.NoError(t, f.db.Close())
	before := f.db.Stats()
	require.Greater(t, before.DiskBytes, int64(200<<20))

	require.NoError(t, store.Shrink(t.Context(), f.dir))
	after := f.open().db.Stats()
	assert.Less(t, after.DiskBytes, 2*after.LiveBytes)
	assert.Equal(t, []rv.Version{before.Revision, before.Floor}, []rv.Version{after.Revision, after.Floor})
	assert.Equal(t, []string{"e00199@201", "small@402"}, brief(f.list(options{}).Items...))
	assert.Equal(t, []string{"MODIFIED small@402"}, f.history())
	assert.NoDirExists(t, filepath.Join(f.dir, "shrink"))
}

// A crash leaves the new files half made, or some of them renamed into place.
func TestAnInterruptedShrinkLeavesAValidDatabase(t *testing.T) {
	f := onDisk(t)
	f.create("a", "b")
	f.compact(f.delete("a"))
	f.update("b")
	require.NoError(t, f.db.Close())
	shrunk := t.TempDir()
	require.NoError(t, os.CopyFS(shrunk, os.DirFS(f.dir)))
	require.NoError(t, store.Shrink(t.Context(), shrunk))

	for renamed := range 1 << len(databaseFiles) {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS(f.dir)))
		require.NoError(t, os.CopyFS(filepath.Join(dir, "shrink"), os.DirFS(shrunk)))
		for i, name := range databaseFiles {
			if renamed&(1<<i) != 0 {
				require.NoError(t, os.Rename(filepath.Join(dir, "shrink", name), filepath.Join(dir, name)))
			}
		}
		mixed := openCopy(t, dir)
		assert.Equal(t, "6", mixed.create("c"))
		require.NoError(t, mixed.db.Close())
		require.NoError(t, store.Shrink(t.Context(), dir))
		assert.Equal(t, []string{"MODIFIED b@5", "ADDED c@6"}, mixed.open().history())
	}
}

// endingContext ends once it has been asked so many times.
type endingContext struct {
	context.Context
	left *int
}

func (c endingContext) Err() error {
	*c.left--
	if *c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestACancelledShrinkChangesNothing(t *testing.T) {
	f := onDisk(t)
	f.create(numbered(600)...)
	require.NoError(t, f.db.Close())
	for steps := 0; ; steps++ {
		err := store.Shrink(endingContext{t.Context(), new(steps)}, f.dir)
		assert.NoDirExists(t, filepath.Join(f.dir, "shrink"))
		assert.Len(t, f.open().list(options{}).Items, 600)
		require.NoError(t, f.db.Close())
		if err == nil {
			assert.Greater(t, steps, 2, "it was cancelled while copying")
			return
		}
		require.ErrorIs(t, err, context.Canceled)
	}
}

func TestMaintenanceCreatesNoDatabase(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "typo")
	for _, maintain := range []func(context.Context, string) error{store.Shrink, store.Check} {
		assert.ErrorIs(t, maintain(t.Context(), missing), fs.ErrNotExist)
		assert.ErrorContains(t, maintain(t.Context(), ""), "empty")
	}
	assert.NoDirExists(t, missing)
}

func TestCheckFindsAChangeThatDoesNotFollow(t *testing.T) {
	dir := t.TempDir()
	contents := record.Group{
		State:   record.State{Head: 4, Floor: 1},
		Records: []*record.Record{{Rev: 2, Key: "/a"}, {Rev: 3, Key: "/b"}, {Rev: 4, PrevRev: 3, Key: "/a"}},
	}
	require.NoError(t, disk.Write(dir, contents.Image()))
	err := store.Check(t.Context(), dir)
	assert.ErrorIs(t, err, store.ErrDamaged)
	assert.ErrorContains(t, err, `logbook.db: revision 4 replaces revision 3 of "/a", which was at 2`)
}
