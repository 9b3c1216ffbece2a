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
	return errors.Join(copyOwner(info, d.file(name)), os.Chmod(d.file(name), info.Mode().Perm()))
}
