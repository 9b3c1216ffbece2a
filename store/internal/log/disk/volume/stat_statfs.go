//go:build linux || darwin || freebsd

package volume

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Stat returns the usage of the volume that the directory is on.
func Stat(dir string) (Usage, error) {
	var stat unix.Statfs_t
	err := retryInterrupted(func() error { return unix.Statfs(dir, &stat) })
	if err == nil && stat.Blocks == 0 { // as a tmpfs with no limit says
		err = errors.ErrUnsupported
	}
	if err != nil {
		return Usage{}, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return Usage{Total: bytesOf(stat.Blocks, stat.Bsize), Free: bytesOf(stat.Bavail, stat.Bsize)}, nil
}

// bytesOf takes the types that the fields have on any of the systems.
func bytesOf[N, S int32 | uint32 | int64 | uint64](blocks N, blockSize S) int64 {
	return max(int64(blocks)*int64(blockSize), 0)
}

func retryInterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
