package store

import (
	"context"

	"github.com/logbook/logbook/store/internal/log/disk"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/mvcc/backup"
)

// Shrink gives back the free space in the files, while reads, writes and compaction
// go on. Afterwards they hold no byte of any version that was compacted before the
// call. It changes no object, version or history, so call [DB.Compact] first.
//
// It copies what is kept, and is safe to interrupt. If the volume has no room for the
// copy, it punches holes in the file instead, which leaves its length as it is. Where that
// cannot be done either, as on systems other than Linux, it fails with [ErrFull].
// In memory it has nothing to do, and on etcd it is refused.
func (db *DB) Shrink(ctx context.Context) error {
	return db.store().Shrink(ctx)
}

// Shrink is [DB.Shrink] for the database in dir, which nobody may have open. Nothing expires meanwhile.
func Shrink(ctx context.Context, dir string) error {
	return backup.Shrink(ctx, dir, disk.DefaultOptions())
}

// Check reads all of the database in dir, which no writer may have open, and
// alters nothing. It verifies each checksum, and that each change follows from
// the one before it. Damage is an [ErrDamaged].
func Check(ctx context.Context, dir string) error {
	return backup.WithImage(ctx, dir, mvcc.WithHistory, (*disk.Log).Check)
}
