package boltfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/base/record"
)

func TestACommitThatWasBelievedToFailIsNotRepeated(t *testing.T) {
	path := filepath.Join(t.TempDir(), "archive")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	_, err := Create(path)
	require.NoError(t, err)
	a, err := Open(path, false)
	require.NoError(t, err)
	defer a.Close()

	groups := []*record.Group{{State: record.State{Seq: 1, Head: 2, Floor: 1}, Records: []*record.Record{{Rev: 2, Key: "/a"}}}}
	require.NoError(t, a.Commit(groups, nil))
	believed := a.checkpoint
	require.NoError(t, a.Commit(nil, []int64{2}))
	a.checkpoint = believed // as if the write of the meta page had been cut short, after its content

	err = a.Commit(nil, []int64{2})
	require.ErrorContains(t, err, "took effect all the same")
	assert.NotErrorIs(t, err, ErrRolledBack)
}

func TestOnlyAFailureBeforeASyncIsARollback(t *testing.T) {
	assert.True(t, failedBeforeSync(&fs.PathError{Op: "write", Err: syscall.ENOSPC}))
	assert.False(t, failedBeforeSync(&fs.PathError{Op: "sync", Err: syscall.ENOSPC}))
	assert.False(t, failedBeforeSync(syscall.EIO))
}
