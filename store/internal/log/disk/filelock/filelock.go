// Package filelock takes advisory locks that end with the process.
package filelock

import (
	"errors"
	"os"
)

// ErrHeld says that someone else has the lock.
var ErrHeld = errors.New("the lock is held")

// Exclusive locks the file at path, creating it if need be. It never waits.
func Exclusive(path string) (*os.File, error) {
	return acquire(path, true)
}

// Shared locks the existing file at path against [Exclusive]. It never waits.
func Shared(path string) (*os.File, error) {
	return acquire(path, false)
}

// Release unlocks and closes f.
func Release(f *os.File) error {
	return errors.Join(Unlock(f), f.Close())
}
