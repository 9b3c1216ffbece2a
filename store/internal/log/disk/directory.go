package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk/boltfile"
	"github.com/logbook/logbook/store/internal/log/disk/filelock"
	"github.com/logbook/logbook/store/internal/log/disk/journal"
)

const (
	lockName = "lock"
	boltName = "logbook.db"
	// newBoltName is the bbolt file until the whole directory is made. It tells
	// an interrupted creation from a database that has lost its bbolt file.
	newBoltName = "logbook.db.new"
)

var (
	journalNames = [2]string{"journal-0", "journal-1"}
	dataNames    = []string{boltName, journalNames[0], journalNames[1]}
)

// directory is the files of one database.
type directory struct {
	path string
	Options
}

func (d directory) file(name string) string {
	return filepath.Join(d.path, name)
}

func (d directory) has(name string) bool {
	_, err := os.Lstat(d.file(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// lock returns nil for a read-only open of a copy that has no lock file.
// bbolt's own lock covers that case.
func (d directory) lock() (lock *os.File, err error) {
	switch {
	case !d.ReadOnly:
		if err := makeDurableDir(d.path); err != nil {
			return nil, err
		}
		lock, err = filelock.Exclusive(d.file(lockName))
	case d.has(lockName):
		lock, err = filelock.Shared(d.file(lockName))
	}
	if errors.Is(err, filelock.ErrHeld) {
		return nil, fmt.Errorf("%w: %s is open in this or another process; close it there first", errs.ErrInUse, d.path)
	}
	return lock, err
}

// ensureDatabase creates the database unless the directory holds any part of one.
func (d directory) ensureDatabase() error {
	switch {
	case d.has(boltName):
		return nil
	case !d.has(newBoltName) && (d.has(journalNames[0]) || d.has(journalNames[1])):
		return d.missing(boltName)
	case d.ReadOnly:
		return fmt.Errorf("%s holds no database: %w", d.path, fs.ErrNotExist)
	}
	return d.create()
}

func (d directory) create() error {
	unfinished := d.file(newBoltName)
	if err := os.WriteFile(unfinished, nil, 0o600); err != nil {
		return err
	}
	id, err := boltfile.Create(unfinished)
	if err != nil {
		return err
	}
	if err := syncDir(d.path); err != nil {
		return err
	}
	if err := d.writeJournal(id, record.EmptyState()); err != nil {
		return err
	}
	if err := syncDir(d.path); err != nil {
		return err
	}
	return os.Rename(unfinished, d.file(boltName))
}

// writeJournal makes an empty journal that needs a checkpoint at state.
func (d directory) writeJournal(id record.ID, state record.State) (err error) {
	files, err := d.openJournalFiles(os.O_RDWR | os.O_CREATE | os.O_TRUNC)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, files[0].Close(), files[1].Close()) }()
	return journal.Create(files, id, state.Seq)
}

func (d directory) openJournalFiles(flag int) (files [2]journal.File, err error) {
	for i, name := range journalNames {
		files[i], err = d.OpenFile(d.file(name), flag)
		if errors.Is(err, fs.ErrNotExist) {
			err = d.missing(name)
		}
		if err != nil {
			for _, opened := range files[:i] {
				err = errors.Join(err, opened.Close())
			}
			return files, err
		}
	}
	return files, nil
}

func (d directory) missing(name string) error {
	return errs.Damaged(d.file(name), "it is missing")
}

func (d directory) size() (total int64) {
	for _, name := range dataNames {
		if info, err := os.Stat(d.file(name)); err == nil {
			total += info.Size()
		}
	}
	return total
}

// makeDurableDir is os.MkdirAll, with each new directory synced into its parent.
func makeDurableDir(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeDurableDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // which has no such call
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
