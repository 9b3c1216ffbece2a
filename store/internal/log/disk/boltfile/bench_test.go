package boltfile

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/base/record"
)

// BenchmarkFile measures the processor time of each call, with no syncs, on 100 MB of generated records.
func BenchmarkFile(b *testing.B) {
	const records, batch, valueSize = 200_000, 2000, 450
	path := filepath.Join(b.TempDir(), "logbook.db")
	_, err := Create(path)
	require.NoError(b, err)
	f, err := Open(path, ReadWrite)
	require.NoError(b, err)
	defer f.Close()
	f.db.NoSync, f.db.NoGrowSync = true, true

	oldest, head := int64(2), int64(1)
	checkpoint := func(b *testing.B) {
		require.NoError(b, f.Commit([]*record.Group{newGroup(head+1, head+batch, valueSize)}, nil))
		head += batch
	}
	for head < records {
		checkpoint(b)
	}
	scattered := func(i int) int64 { return oldest + int64(i)*7919%(records-batch) }

	b.Run("read", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			require.NoError(b, f.Read([]int64{scattered(i)}, make([]*record.Record, 1)))
		}
	})
	b.Run("history", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			_, err := f.History(record.Span{After: scattered(i), Through: scattered(i) + 200})
			require.NoError(b, err)
		}
	})
	b.Run("checkpoint and discard", func(b *testing.B) {
		for b.Loop() {
			checkpoint(b)
			require.NoError(b, f.Commit(nil, revisions(oldest, oldest+batch-1)))
			oldest += batch
		}
	})
}
