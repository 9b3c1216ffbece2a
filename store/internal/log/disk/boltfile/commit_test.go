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
	path := filepath.Join(t.TempDir(), "logbook.db")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	_, err := Create(path)
	require.NoError(t, err)
	f, err := Open(path, ReadWrite)
	require.NoError(t, err)
	defer f.Close()

	groups := []*record.Group{{State: record.State{Seq: 1, Head: 2, Floor: 1}, Records: []*record.Record{{Rev: 2, Key: "/a"}}}}
	require.NoError(t, f.Commit(groups, nil))
	before := f.checkpoint
	require.NoError(t, f.Commit(nil, []int64{2}))
	f.checkpoint = before // as if the write of the meta page had been cut short, after its content

	err = f.Commit(nil, []int64{2})
	require.ErrorContains(t, err, "took effect all the same")
	assert.NotErrorIs(t, err, ErrRolledBack)
}

func TestACommitThatWasBelievedToFailIsNoticedThoughItChangedNoValue(t *testing.T) {
	f := openSample(t, writeSample(t))
	require.NoError(t, f.Commit(nil, nil))
	f.lastTxID.Add(-1)

	assert.ErrorIs(t, f.Commit(nil, nil), errTookEffect)
	assert.ErrorIs(t, f.PunchFreePages(), errTookEffect)
}

func TestOnlyAFailureBeforeASyncIsARollback(t *testing.T) {
	assert.True(t, failedBeforeSync(&fs.PathError{Op: "write", Err: syscall.ENOSPC}))
	assert.False(t, failedBeforeSync(&fs.PathError{Op: "sync", Err: syscall.ENOSPC}))
	assert.False(t, failedBeforeSync(syscall.EIO))
}
