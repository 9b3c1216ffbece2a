package store

import (
	"context"

	"github.com/logbook/logbook/store/internal/disk"
	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/record"
	"github.com/logbook/logbook/store/internal/restore"
)

// Backup copies the database as it is now, with its history, into dir, which
// must be new or empty. Writes go on meanwhile, but no history is freed.
//
// To read the copy, open it with [ReadOnly]. To write again, call [Restore]:
// opened as it is, it would hand out versions that clients have already seen.
func (db *DB) Backup(ctx context.Context, dir string) error {
	return db.engine().Copy(ctx, engine.WithHistory, func(image record.Image) error { return disk.Write(dir, image) })
}

// Restore makes dir, which must be new or empty, a database with the objects of
// a backup. They keep their versions and deadlines. The history is left out.
//
// So that no version is reused, the database goes on from the greatest of the
// backup's version plus one, the microseconds since 2026 began, and minimum,
// which may be empty. That is above all that the lost database gave out if the
// clock has not gone back and it made less than a million changes a second.
// Old watchers get a 410, and list again.
//
// Of the options, only [WithClock] matters.
func Restore(ctx context.Context, backup, dir, minimum string, options ...Option) error {
	config, err := configure(options)
	if err != nil {
		return err
	}
	return restore.From(ctx, backup, minimum, config.Clock.Now(), func(image record.Image) error { return disk.Write(dir, image) })
}
