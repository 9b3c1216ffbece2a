//go:build unix

package volume

import (
	"io/fs"
	"syscall"
)

var fullErrors = []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG}

// Allocated returns the space that a file takes, which is less than its length if it has holes.
func Allocated(info fs.FileInfo) int64 {
	const blockSize = 512 // whatever the file system's own is
	return info.Sys().(*syscall.Stat_t).Blocks * blockSize
}
