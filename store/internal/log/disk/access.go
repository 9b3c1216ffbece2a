package disk

import (
	"errors"
	"os"
)

// copyAccess gives a new file the owner and mode of the bbolt file, so that
// an administrator's work does not lock out the database's owner.
func (d directory) copyAccess(name string) error {
	info, err := os.Stat(d.file(boltName))
	if err != nil {
		return err
	}
	path := d.file(name)
	return errors.Join(copyOwner(info, path), os.Chmod(path, info.Mode().Perm()), d.FileSystem.Sync(path))
}
