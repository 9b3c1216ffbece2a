//go:build unix

package disk

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// copyOwner does as much as the user may. Only root can give a file away, so
// a member of the group keeps it, and its last owner reaches it through the group.
func copyOwner(from fs.FileInfo, to string) error {
	owner := from.Sys().(*syscall.Stat_t)
	err := os.Chown(to, int(owner.Uid), int(owner.Gid))
	if errors.Is(err, fs.ErrPermission) {
		err = os.Chown(to, -1, int(owner.Gid))
	}
	mode := from.Mode().Perm()
	groupMatters := mode>>3&0o7 != mode&0o7
	if errors.Is(err, fs.ErrPermission) && !groupMatters {
		return nil
	}
	return err
}
