package disk

import (
	"cmp"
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

// partialBoltName is the bbolt file while an image is being written. Journals with no
// bbolt file beside them do not open, so an interrupted copy cannot pass for an empty database.
const partialBoltName = "logbook.db.part"

// Write makes the directory at path, which must be new or empty, a database that
// holds image. If it is interrupted, it can be called again.
func Write(path string, image record.Image) (err error) {
	if path == "" {
		return errors.New("the path of the new directory is empty")
	}
	path, err = filepath.Abs(path) // as Open does, so that both resolve ".." after a symlink alike
	if err != nil {
		return err
	}
	d := directory{path, DefaultOptions()}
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
	var id record.ID
	rand.Read(id[:])
	return d.write(id, image)
}

func (d directory) checkEmpty() error {
	entries, err := os.ReadDir(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	allowed := []string{lockName, "lost+found"} // the latter is on every new volume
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
	partial := d.file(partialBoltName)
	if err := d.writeFiles(id, image); err != nil {
		// The bbolt file goes last, as it is what says that the journals may be overwritten.
		return errors.Join(err, cmp.Or(remove(d.file(journalNames[0])), remove(d.file(journalNames[1])), remove(partial)))
	}
	if err := os.Rename(partial, d.file(boltName)); err != nil {
		return err
	}
	return syncDir(d.path)
}

func (d directory) writeFiles(id record.ID, image record.Image) error {
	partial := d.file(partialBoltName)
	if err := os.WriteFile(partial, nil, 0o600); err != nil {
		return err
	}
	if err := d.writeJournal(id, image.State); err != nil {
		return err
	}
	if err := syncDir(d.path); err != nil {
		return err
	}
	return boltfile.Write(partial, id, image)
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
