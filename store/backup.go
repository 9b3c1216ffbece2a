package store

import (
	"context"
	"time"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/mvcc/backup"
)

// Backup copies the database as it is now, with its history, into dir, which
// must be new or empty. Writes go on meanwhile, but no history is freed, so a write
// that needs its room under [WithSizeLimit] waits for the backup.
//
// The copy opens with [ReadOnly]. To serve from it, call [Restore].
func (db *DB) Backup(ctx context.Context, dir string) error {
	err := db.store().Records().WithImage(ctx, mvcc.WithHistory, func(image record.Image) error {
		return disk.Write(dir, backup.Mark(image, db.store().Tasks().Now()))
	})
	if err == nil {
		db.store().NoteBackup(db.store().Tasks().Now())
	}
	return err
}

// RestoreOptions set up a restore. The zero RestoreOptions are good ones.
type RestoreOptions struct {
	// Minimum, if set, is a version above all that the lost database gave out.
	Minimum string
	// Now is by default the present time.
	Now time.Time
}

// Restore makes dir, which must be new or empty, a database with the objects of
// a backup. They keep their versions and deadlines. The history is left out.
// Old watchers get a 410, and list again.
//
// So that no version is reused, the database goes on from the greatest of the
// backup's version plus one, the microseconds since 2026 began, and the minimum.
// The clock is enough if the lost database's versions never ran ahead of it, which
// takes a million changes a second, a clock set back, or a higher minimum before.
// If even the backup is ahead of it, Restore demands a minimum.
func Restore(ctx context.Context, backupDir, dir string, options RestoreOptions) error {
	return backup.Restore(ctx, backupDir, options.Minimum, options.Now, func(image record.Image) error { return disk.Write(dir, image) })
}
