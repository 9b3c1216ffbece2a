package disk

import (
	"errors"
	"io/fs"
	"os"

	"github.com/logbook/logbook/store/internal/log/disk/volume"
)

// reserveName is a file with no content. It keeps others from taking space that the
// database will need, also while that is closed. Losing it loses nothing, so it is never synced.
const reserveName = "logbook.reserve"

// reserveBytes returns the space that the reserve holds. A copy of the file may hold less than its length.
func (d directory) reserveBytes() int64 {
	info, err := os.Lstat(d.file(reserveName))
	if err != nil || !info.Mode().IsRegular() {
		return 0
	}
	return min(info.Size(), volume.Allocated(info))
}

// resizeReserve brings the reserve as near to size as the volume allows. It
// returns the size that it has then, and why that is less.
func (d directory) resizeReserve(size int64) (int64, error) {
	file, err := d.openReserve()
	if volume.IsFull(err) {
		return d.reserveBytes(), err
	}
	if err != nil { // as with no right to write the directory, or no descriptor left. The disk is not full, so count on its free space
		held, free := d.reserveBytes(), d.freeBytes()
		if free < 0 || held+free >= size {
			return size, nil
		}
		return held + free, err
	}
	size, err = d.resize(file, size)
	return size, errors.Join(err, file.Close())
}

func (d directory) resize(file *os.File, want int64) (size int64, err error) {
	const smallestStep = 16 << 10
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if volume.Allocated(info) >= info.Size() {
		size = min(info.Size(), want)
	}
	if err := file.Truncate(size); err != nil {
		return 0, err
	}
	for step := want - size; size < want; {
		step = min(step, want-size)
		err := d.Allocate(file, volume.Extent{Offset: size, Length: step})
		if err == nil {
			size += step
			continue
		}
		truncateErr := file.Truncate(size)
		if truncateErr != nil || step <= smallestStep || !volume.IsFull(err) {
			return size, errors.Join(err, truncateErr)
		}
		step /= 2
	}
	return size, nil
}

// openReserve replaces a file that is another user's, or a link.
func (d directory) openReserve() (*os.File, error) {
	path := d.file(reserveName)
	info, err := os.Lstat(path)
	if err == nil && info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if !errors.Is(err, fs.ErrPermission) {
			return file, err
		}
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_ = d.copyAccess(reserveName) // whoever is locked out by a failure replaces the file in turn
	}
	return file, err
}
