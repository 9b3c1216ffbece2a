package volume

import (
	"io/fs"

	"golang.org/x/sys/windows"
)

var fullErrors = []error{windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL, windows.ERROR_DISK_QUOTA_EXCEEDED}

// Allocated returns the space that a file takes. Here it has no holes unless it asks for them.
func Allocated(info fs.FileInfo) int64 {
	return info.Size()
}

// Stat returns the usage of the volume that the directory is on.
func Stat(dir string) (Usage, error) {
	var free, total uint64
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &free, &total, nil)
	}
	if err != nil {
		return Usage{}, &fs.PathError{Op: "GetDiskFreeSpaceEx", Path: dir, Err: err}
	}
	return Usage{Total: int64(total), Free: int64(free)}, nil
}
