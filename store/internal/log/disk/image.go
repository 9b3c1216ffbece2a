package disk

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk/boltfile"
	"github.com/logbook/logbook/store/internal/log/disk/filelock"
)

// partialBoltName is the bbolt file while an image is being written. A directory
// that has it does not open, so an interrupted copy cannot pass for an empty database.
const partialBoltName = "logbook.db.part"

// Write makes the directory at path, which must be new or empty, a database that
// holds image. If it is interrupted, it can be called again.
func Write(path string, image record.Image) error {
	return WriteWith(path, image, DefaultOptions())
}

// WriteWith is [Write] through the OpenFile and FileSystem of options.
func WriteWith(path string, image record.Image, options Options) (err error) {
	if path == "" {
		return errors.New("the path of the new directory is empty")
	}
	path, err = filepath.Abs(path) // as Open does, so that both resolve ".." after a symlink alike
	if err != nil {
		return err
	}
	d := directory{path, options}
	if err := d.checkEmpty(); err != nil { // before the lock leaves a file there
		return err
	}
	lock, err := d.lock()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, filelock.Release(lock)) }()
	if err := d.checkEmpty(); err != nil {
		return err
	}
	if err := syncParents(d.FileSystem, path); err != nil {
		return err
	}
	var id record.ID
	rand.Read(id[:])
	return d.write(id, image)
}

func (d directory) checkEmpty() error {
	entries, err := os.ReadDir(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	allowed := []string{lockName, reserveName, "lost+found"} // the last is on every new volume
	if d.has(partialBoltName) {
		allowed = append(allowed, partialBoltName, journalNames[0], journalNames[1])
	}
	for _, entry := range entries {
		if !slices.Contains(allowed, entry.Name()) {
			return fmt.Errorf("%s holds %q, and must be new or empty: %w", d.path, entry.Name(), fs.ErrExist)
		}
	}
	return err
}

func (d directory) write(id record.ID, image record.Image) error {
	if err := d.writeFiles(id, image); err != nil {
		return errors.Join(err, d.removePartialFiles())
	}
	if err := d.FileSystem.Rename(d.file(partialBoltName), d.file(boltName)); err != nil {
		return err
	}
	return d.sync()
}

func (d directory) writeFiles(id record.ID, image record.Image) error {
	if err := d.createMarker(partialBoltName); err != nil {
		return err
	}
	if err := d.writeJournal(id, image.State); err != nil {
		return err
	}
	if err := d.sync(); err != nil {
		return err
	}
	return boltfile.Write(d.file(partialBoltName), id, image)
}

// removePartialFiles removes the bbolt file only once the journal is durably gone,
// as a journal without it could not be overwritten by the next attempt.
func (d directory) removePartialFiles() error {
	if err := errors.Join(d.remove(journalNames[0]), d.remove(journalNames[1])); err != nil {
		return err
	}
	if err := d.sync(); err != nil {
		return err
	}
	return d.remove(partialBoltName)
}

func (d directory) remove(name string) error {
	if err := d.FileSystem.Remove(d.file(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
