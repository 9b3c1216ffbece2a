//go:build !linux

package volume

import (
	"errors"
	"os"
)

// Allocate extends a file by an extent that takes space on the volume. If it fails, it may have done part of that.
func Allocate(file *os.File, e Extent) error {
	return writeZeros(file, e)
}

// Punch is not supported on this system.
func Punch(*os.File, Extent) error {
	return errors.ErrUnsupported
}
