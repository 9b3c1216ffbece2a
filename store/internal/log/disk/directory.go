package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk/boltfile"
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

func (d directory) sync() error {
	return d.FileSystem.Sync(d.path)
}

func (d directory) has(name string) bool {
	_, err := os.Lstat(d.file(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// ensureDatabase creates the database unless the directory holds any part of one.
func (d directory) ensureDatabase() error {
	switch {
	case d.has(boltName):
		return nil
	case d.has(partialBoltName):
		return errs.Damaged(d.file(boltName), "it is missing: a backup, restore or import is unfinished; run it again")
	case !d.has(newBoltName) && (d.has(journalNames[0]) || d.has(journalNames[1])):
		return d.missing(boltName)
	case d.ReadOnly || d.MustExist:
		return fmt.Errorf("%s holds no database: %w", d.path, fs.ErrNotExist)
	}
	return d.create()
}

// create leaves its last rename for [Log.Load] to sync, which must do so in any case.
func (d directory) create() error {
	if err := syncParents(d.FileSystem, d.path); err != nil {
		return err
	}
	if err := d.createMarker(newBoltName); err != nil {
		return err
	}
	id, err := boltfile.Create(d.file(newBoltName))
	if err != nil {
		return err
	}
	if err := d.writeJournal(id, record.EmptyState()); err != nil {
		return err
	}
	if err := d.sync(); err != nil {
		return err
	}
	return d.FileSystem.Rename(d.file(newBoltName), d.file(boltName))
}

// createMarker makes an empty bbolt file under a temporary name. That name is what
// allows a later attempt to overwrite the journal, so it must be durable first.
func (d directory) createMarker(name string) error {
	file, err := d.OpenFile(d.file(name), os.O_RDWR|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return d.sync()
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

// size returns the lengths of the data files together.
func (d directory) size() (total int64) {
	for _, name := range dataNames {
		total += d.sizeOf(name)
	}
	return total
}

func (d directory) sizeOf(name string) int64 {
	info, err := os.Stat(d.file(name))
	if err != nil {
		return 0
	}
	return info.Size()
}
