package disk

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/log/disk/filelock"
)

// lock takes the directory's lock, waiting up to LockWait for it. It polls, as a
// call that blocks could not be given up.
func (d directory) lock() (*os.File, error) {
	const interval = 2 * time.Millisecond
	deadline := time.Now().Add(d.LockWait)
	lock, err := d.tryLock()
	if errors.Is(err, filelock.ErrHeld) && d.LockWait > 0 {
		d.Reporter.Info("waiting for the database to be closed elsewhere", "dir", d.path, "timeout", d.LockWait)
	}
	for errors.Is(err, filelock.ErrHeld) && time.Now().Before(deadline) {
		time.Sleep(interval)
		lock, err = d.tryLock()
	}
	switch {
	case !errors.Is(err, filelock.ErrHeld):
		return lock, err
	case d.LockWait > 0:
		return nil, fmt.Errorf("%w: %s is still open in this or another process after %v; close it there first", errs.ErrInUse, d.path, d.LockWait)
	}
	return nil, fmt.Errorf("%w: %s is open in this or another process; close it there first", errs.ErrInUse, d.path)
}

// tryLock returns nil for a read-only open of a copy that has no lock file.
// bbolt's own lock covers that case.
func (d directory) tryLock() (*os.File, error) {
	switch {
	case !d.ReadOnly:
		if err := mkdirAll(d.FileSystem, d.path); err != nil {
			return nil, err
		}
		return filelock.Exclusive(d.file(lockName))
	case d.has(lockName):
		return filelock.Shared(d.file(lockName))
	}
	return nil, nil
}
