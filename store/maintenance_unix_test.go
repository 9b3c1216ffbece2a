//go:build unix

package store_test

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store"
)

func TestShrinkKeepsTheOwnerAndModeOfTheFiles(t *testing.T) {
	f := onDisk(t)
	require.NoError(t, f.db.Close())
	owner := cmp.Or(os.Getuid(), 1234) // only root can give a file away
	for _, name := range databaseFiles {
		require.NoError(t, errors.Join(os.Chown(filepath.Join(f.dir, name), owner, -1), os.Chmod(filepath.Join(f.dir, name), 0o660)))
	}
	require.NoError(t, store.Shrink(t.Context(), f.dir))
	for _, name := range databaseFiles {
		info, err := os.Stat(filepath.Join(f.dir, name))
		require.NoError(t, err)
		assert.EqualValues(t, 0o660, info.Mode().Perm())
		assert.EqualValues(t, owner, info.Sys().(*syscall.Stat_t).Uid)
	}
}
