package boltfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
)

func TestGatheringMakesRoomForALargeValueAmongScatteredPages(t *testing.T) {
	const head, largeValue = 401, 512 << 10
	path := filepath.Join(t.TempDir(), "logbook.db")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	_, err := Create(path)
	require.NoError(t, err)
	f, err := Open(path, FirstFit)
	require.NoError(t, err)
	defer f.Close()

	require.NoError(t, f.Commit([]*record.Group{newGroup(2, head, pageSize/3)}, nil))
	var discard []int64
	for rev := int64(2); rev < head; rev += 8 {
		discard = append(discard, revisions(rev, rev+3)...)
	}
	require.NoError(t, f.Commit(nil, discard))
	f.SetMaxSize(f.pageBytes)
	totals, large := f.checkpoint.Totals, []*record.Group{newGroup(head+1, head+1, largeValue)}

	steps := 0
	for ; log.IsNoRoom(f.Commit(large, nil)); steps++ {
		require.Less(t, steps, 32)
		moved, err := f.Gather(largeValue + 4*pageSize)
		require.NoError(t, err)
		require.True(t, moved)
		require.Equal(t, totals, f.checkpoint.Totals)
	}
	assert.Positive(t, steps, "the free pages were not scattered")
	assert.EqualValues(t, head+1, f.State().Head)
	assert.NoError(t, CheckPages(path))
	assert.NoError(t, f.Load(record.Visitor{Record: func(*record.Record) {}}))
}
