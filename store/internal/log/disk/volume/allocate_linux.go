package volume

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Allocate extends a file by an extent that takes space on the volume. If it fails, it may have done part of that.
func Allocate(file *os.File, e Extent) error {
	err := fallocate(file, 0, e)
	if errors.Is(err, errors.ErrUnsupported) {
		return writeZeros(file, e)
	}
	return err
}

// Punch gives the space of an extent back to the volume. It then reads as zeros.
// Where the file system cannot do that, the error is [errors.ErrUnsupported].
func Punch(file *os.File, e Extent) error {
	return fallocate(file, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, e)
}

func fallocate(file *os.File, mode uint32, e Extent) error {
	err := retryInterrupted(func() error { return unix.Fallocate(int(file.Fd()), mode, e.Offset, e.Length) })
	if err != nil {
		return &fs.PathError{Op: "fallocate", Path: file.Name(), Err: err}
	}
	return nil
}
