package serving

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/objects"
)

// BackupOptions have backups made at an interval. Each is a subdirectory of Directory, named for
// its time, such as "logbook-20260102T150405Z". Whatever else is there is left alone.
type BackupOptions struct {
	Directory string
	// Interval counts from the newest backup in Directory, so restarts do not change the schedule. 0 means no backups.
	Interval time.Duration
	// Keep is how many stay. The oldest is removed only once a new one is complete.
	Keep int
}

func (o *BackupOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Directory, "backup-dir", o.Directory, "Where scheduled backups go. Put it on a volume of its own, and give each replica another.")
	flags.DurationVar(&o.Interval, "backup-interval", o.Interval, "How often to make a backup. 0 means never.")
	flags.IntVar(&o.Keep, "backup-keep", o.Keep, "How many scheduled backups to keep.")
}

func (o *BackupOptions) validate() (mistakes []error) {
	if (o.Directory == "") != (o.Interval == 0) {
		mistakes = append(mistakes, errors.New("--backup-dir and --backup-interval need each other"))
	}
	if o.Interval != 0 && o.Interval < time.Second {
		mistakes = append(mistakes, fmt.Errorf("--backup-interval is %v, and must be a second or more, or 0 for no backups", o.Interval))
	}
	if o.Interval != 0 && o.Keep < 1 {
		mistakes = append(mistakes, fmt.Errorf("--backup-keep is %d, and must be 1 or more", o.Keep))
	}
	return mistakes
}

// start makes backups until the DB is closed.
func (o BackupOptions) start(db *store.DB, inside *objects.Store) error {
	if o.Interval == 0 {
		return nil
	}
	inside.NoteBackupInterval(o.Interval)
	tasks, dir := inside.Tasks(), backupDir(o.Directory)
	due := tasks.Now()
	if newest, found := dir.newestBefore(due); found {
		inside.NoteBackup(newest)
		due = newest.Add(o.Interval)
	}
	_, err := tasks.Go(context.Background(), func(ctx context.Context) {
		for {
			select {
			case <-tasks.At(due):
				due = o.makeBackup(ctx, db, tasks)
			case <-ctx.Done():
				return
			}
		}
	})
	return err
}

// makeBackup returns when the next is due.
func (o BackupOptions) makeBackup(ctx context.Context, db *store.DB, tasks objects.Tasks) time.Time {
	const retryAfter = time.Minute
	dir, began := backupDir(o.Directory), tasks.Now()
	path := dir.pathAt(began)
	if err := dir.removeUnfinished(); err != nil {
		tasks.Reporter().Warn("unfinished backups could not be removed", err, "dir", o.Directory)
	}
	if err := db.Backup(ctx, path); err != nil {
		if tasks.CheckOpen(ctx) == nil {
			tasks.Reporter().Warn("a scheduled backup failed; it will be retried", err, "path", path)
		}
		return tasks.Now().Add(min(o.Interval, retryAfter))
	}
	if err := dir.prune(began, o.Keep); err != nil {
		tasks.Reporter().Warn("old backups could not be removed", err, "dir", o.Directory)
	}
	tasks.Reporter().Info("made a backup", "path", path)

	// No history is freed during a backup, so slow ones must not follow each other with no pause.
	took := tasks.Now().Sub(began)
	return began.Add(max(o.Interval, took+min(took, retryAfter)))
}
