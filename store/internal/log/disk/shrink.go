package disk

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/logbook/logbook/store/internal/base/record"
)

// shrinkDirName is the directory, within the database's, where smaller files are made.
const shrinkDirName = "shrink"

// OpenExisting is [Open] that creates no database.
func OpenExisting(path string, options Options) (*Log, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	probe := directory{path, options}
	probe.ReadOnly = true
	if err := probe.ensureDatabase(); err != nil {
		return nil, err
	}
	return Open(path, options)
}

// Shrink writes new files that hold image, for [Log.Close] to put in place of the
// log's. image must be of the log's present state, and nothing may be appended after.
//
// The new files have the database's ID and sequence, so any mix of old and new ones is valid.
func (l *Log) Shrink(image record.Image) error {
	shrunk := directory{l.dir.file(shrinkDirName), l.dir.Options}
	if err := l.dir.FileSystem.RemoveAll(shrunk.path); err != nil {
		return err
	}
	if err := l.dir.FileSystem.Mkdir(shrunk.path); err != nil {
		return err
	}
	err := shrunk.write(l.bolt.ID(), image)
	for _, name := range dataNames {
		if err == nil {
			err = l.dir.copyAccess(name, shrunk)
		}
	}
	if err != nil {
		return errors.Join(err, l.dir.FileSystem.RemoveAll(shrunk.path))
	}
	const afterLock = 1 // closers run backward: this one after the files are closed, with the lock still held
	l.closers = slices.Insert(l.closers, afterLock, func() error { return l.dir.replaceFiles(shrunk) })
	return nil
}

// copyAccess keeps a shrink by an administrator from locking out the database's owner.
func (d directory) copyAccess(name string, to directory) error {
	info, err := os.Stat(d.file(name))
	if err != nil {
		return err
	}
	path := to.file(name)
	return errors.Join(copyOwner(info, path), os.Chmod(path, info.Mode().Perm()), d.FileSystem.Sync(path))
}

func (d directory) replaceFiles(from directory) error {
	for _, name := range dataNames {
		if err := d.FileSystem.Rename(from.file(name), d.file(name)); err != nil {
			return err
		}
		if err := d.sync(); err != nil {
			return err
		}
	}
	return d.FileSystem.Remove(from.path)
}
