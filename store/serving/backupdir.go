package serving

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// backupDir is the directory of the scheduled backups. Each is known by the second at which it began.
type backupDir string

const backupNameLayout = "logbook-20060102T150405Z"

func (d backupDir) pathAt(t time.Time) string {
	return filepath.Join(string(d), t.UTC().Format(backupNameLayout))
}

// list returns the backups, the oldest first.
func (d backupDir) list() (complete, unfinished []time.Time, _ error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	for _, entry := range entries {
		t, err := time.Parse(backupNameLayout, entry.Name())
		switch {
		case err != nil || t.Format(backupNameLayout) != entry.Name() || !entry.IsDir(): // not one of ours
		case d.isComplete(t):
			complete = append(complete, t)
		case d.isUnfinished(t):
			unfinished = append(unfinished, t)
		}
	}
	return complete, unfinished, err
}

// isComplete looks for the file that a backup's last step renames into place.
func (d backupDir) isComplete(t time.Time) bool {
	_, err := os.Lstat(filepath.Join(d.pathAt(t), "logbook.db"))
	return err == nil
}

// isUnfinished is false if there is any file that a backup does not write, such as one that its owner has compressed.
func (d backupDir) isUnfinished(t time.Time) bool {
	entries, err := os.ReadDir(d.pathAt(t))
	return err == nil && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return !slices.Contains([]string{"lock", "journal-0", "journal-1", "logbook.db.part"}, entry.Name())
	})
}

// newestBefore ignores backups from the future, which a wrong clock has made.
func (d backupDir) newestBefore(now time.Time) (_ time.Time, found bool) {
	complete, _, _ := d.list() // the first backup meets the same failure, and reports it
	for _, t := range slices.Backward(complete) {
		if !t.After(now) {
			return t, true
		}
	}
	return time.Time{}, false
}

func (d backupDir) removeUnfinished() error {
	_, unfinished, err := d.list()
	return errors.Join(err, d.remove(unfinished))
}

// prune leaves the latest backup, and those before it up to keep in all. Any from the future do not count, and stay.
func (d backupDir) prune(latest time.Time, keep int) error {
	complete, _, err := d.list()
	complete = slices.DeleteFunc(complete, latest.Before)
	return errors.Join(err, d.remove(complete[:max(0, len(complete)-keep)]))
}

func (d backupDir) remove(backups []time.Time) (err error) {
	for _, t := range backups {
		err = errors.Join(err, os.RemoveAll(d.pathAt(t)))
	}
	return err
}
