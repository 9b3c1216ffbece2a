//go:build unix

package boltfile

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAReadersLockEndsAtCloseThoughAForkHasTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "logbook.db")
	_, err := Create(path)
	require.NoError(t, err)
	reader, err := Open(path, ReadOnly)
	require.NoError(t, err)
	inherited, err := syscall.Dup(int(reader.osFile.Fd())) // as a child has it, until its exec
	require.NoError(t, err)
	defer syscall.Close(inherited) //nolint:errcheck // nothing was written
	require.NoError(t, reader.Close())

	writer, err := Open(path, ReadWrite)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
}
