package boltfile

import (
	"encoding/binary"
	"errors"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
)

// openAfterCommits returns a file, and the offset of its newest meta page.
func openAfterCommits(t *testing.T) (f *File, meta int64) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "logbook.db")
	_, err := Create(path)
	require.NoError(t, err)
	f, err = Open(path, ReadWrite)
	require.NoError(t, err)
	for range 2 { // which leave the free pages below those in use
		require.NoError(t, f.Commit(nil, nil))
	}
	return f, f.lastTxID.Load() % 2 * pageSize
}

func TestAnOpenFileDoesNotFallBackACommit(t *testing.T) {
	f, meta := openAfterCommits(t)
	_, err := f.osFile.WriteAt(make([]byte, pageSize), meta)
	require.NoError(t, err)

	assert.ErrorContains(t, f.Commit(nil, nil), "newest meta page")
	assert.ErrorContains(t, f.Load(record.Visitor{}), "newest meta page")
	assert.NoError(t, f.Close())
}

// A freelist that takes the number of a free page makes a commit free a page that
// it has just allocated. An overflow into the old root then fails the commit,
// and the rollback panics. The damage must come after the commit has checked that header.
func TestCloseReturnsAfterARollbackHasPanicked(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the mapping that is given up would keep the test's directory from being removed")
	}
	f, meta := openAfterCommits(t)
	const freelistField, headerSize, overflow = 48, 16, 10
	number := func(offset int64) int64 {
		var b [8]byte
		_, err := f.osFile.ReadAt(b[:], offset)
		require.NoError(t, err)
		return int64(binary.NativeEndian.Uint64(b[:]))
	}
	freelist := number(meta+freelistField) * pageSize
	header := binary.NativeEndian.AppendUint64(nil, uint64(number(freelist+headerSize)))
	header = binary.NativeEndian.AppendUint32(append(header, 0, 0, 0, 0), overflow)

	g := &record.Group{State: record.State{Seq: 1, Head: 21, Floor: 1}}
	for rev := range int64(20) { // enough to take every free page
		g.Records = append(g.Records, &record.Record{Rev: rev + 2, Key: "/a", Value: make([]byte, pageSize/4)})
	}
	err := f.update(func(tx *bolt.Tx) error {
		w, err := f.newWriter(tx, &totals{})
		require.NoError(t, err)
		_, err = f.osFile.WriteAt(header, freelist)
		require.NoError(t, err)
		return errors.Join(w.add(g), w.state.put(checkpointKey, encodeFixed(f.checkpoint)))
	})
	require.ErrorIs(t, err, errs.ErrDamaged)
	require.ErrorContains(t, f.Commit(nil, nil), "neither finished nor undone")
	require.NoError(t, f.Close())
}
