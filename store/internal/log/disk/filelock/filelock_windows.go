package filelock

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

const errSharingViolation = syscall.Errno(32)

// acquire locks by opening the file in a mode that others cannot share.
func acquire(path string, exclusive bool) (*os.File, error) {
	var access, share, disposition uint32 = syscall.GENERIC_READ, syscall.FILE_SHARE_READ, syscall.OPEN_EXISTING
	if exclusive {
		access, share, disposition = syscall.GENERIC_READ|syscall.GENERIC_WRITE, 0, syscall.OPEN_ALWAYS
	}
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	handle, err := syscall.CreateFile(name, access, share, nil, disposition, syscall.FILE_ATTRIBUTE_NORMAL, 0)
	if errors.Is(err, errSharingViolation) {
		err = ErrHeld
	}
	if err != nil {
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

// Unlock has nothing to do: closing the handle ends the lock.
func Unlock(*os.File) error {
	return nil
}
