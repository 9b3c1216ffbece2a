package store

import (
	"context"

	"github.com/logbook/logbook/store/internal/log/disk"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/mvcc/backup"
)

// Shrink gives back the free space in the files of the database in dir, which
// nobody may have open. It changes no object, version or history, so compact
// first. It needs room for a second copy, and is safe to interrupt.
func Shrink(ctx context.Context, dir string) error {
	return backup.WithImage(ctx, dir, backup.Exclusive, mvcc.WithHistory, (*disk.Log).Shrink)
}

// Check reads all of the database in dir, which no writer may have open, and
// alters nothing. It verifies each checksum, and that each change follows from
// the one before it. Damage is an [ErrDamaged].
func Check(ctx context.Context, dir string) error {
	return backup.WithImage(ctx, dir, backup.ReadOnly, mvcc.WithHistory, (*disk.Log).Check)
}
