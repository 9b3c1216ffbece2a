package journal

import (
	"errors"
	"io/fs"
	"syscall"
)

// Sync leaves out the modification time, which would cost a commit of the file
// system's own journal.
func (f osFile) Sync() error {
	for {
		err := syscall.Fdatasync(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
		}
	}
}
