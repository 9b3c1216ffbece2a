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

// partialName is the archive while an image is being written. Journals with no
// archive beside them do not open, so an interrupted copy cannot pass for an empty database.
const partialName = "logbook.db.part"

// Write makes the directory at path, which must be new or empty, a database that
// holds image. If it is interrupted, it can be called again.
func Write(path string, image record.Image) (err error) {
	if path == "" {
		return errors.New("the path of the new directory is empty")
	}
	if path, err = filepath.Abs(path); err != nil { // as Open does, or a symlink and ".." could part the two
		return err
	}
	d := directory{path, DefaultOptions()}
	if err := d.checkVacant(); err != nil { // before the lock leaves a file there
		return err
	}
	lock, err := d.lock()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, filelock.Release(lock)) }()
	if err := d.checkVacant(); err != nil {
		return err
	}
	var id record.ID
	rand.Read(id[:])
	return d.write(id, image)
}

func (d directory) checkVacant() error {
	entries, err := os.ReadDir(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	harmless := []string{lockName, "lost+found"} // the latter is on every new volume
	if d.has(partialName) {
		harmless = append(harmless, partialName, journalNames[0], journalNames[1])
	}
	for _, entry := range entries {
		if !slices.Contains(harmless, entry.Name()) {
			return fmt.Errorf("%s holds %q, and must be new or empty: %w", d.path, entry.Name(), fs.ErrExist)
		}
	}
	return err
}

func (d directory) write(id record.ID, image record.Image) error {
	partial := d.file(partialName)
	if err := d.writeFiles(id, image); err != nil {
		// The archive goes last, as it is what says that the journals may be overwritten.
		return errors.Join(err, cmp.Or(remove(d.file(journalNames[0])), remove(d.file(journalNames[1])), remove(partial)))
	}
	if err := os.Rename(partial, d.file(archiveName)); err != nil {
		return err
	}
	return syncDir(d.path)
}

func (d directory) writeFiles(id record.ID, image record.Image) error {
	partial := d.file(partialName)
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
