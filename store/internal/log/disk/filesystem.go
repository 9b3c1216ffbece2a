package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// FileSystem is the calls that change a directory's entries, other than creating a
// file. Tests wrap it to simulate power loss: until a directory is synced, any of
// its changes may be lost, whatever their order.
type FileSystem interface {
	Mkdir(path string) error
	Rename(from, to string) error
	Remove(path string) error
	RemoveAll(path string) error
	// Sync makes durable the entries of a directory, or the owner and mode of a file.
	Sync(path string) error
}

type osFileSystem struct{}

func (osFileSystem) Mkdir(path string) error      { return os.Mkdir(path, 0o700) }
func (osFileSystem) Rename(from, to string) error { return os.Rename(from, to) }
func (osFileSystem) Remove(path string) error     { return os.Remove(path) }
func (osFileSystem) RemoveAll(path string) error  { return os.RemoveAll(path) }

func (osFileSystem) Sync(path string) error {
	if runtime.GOOS == "windows" { // which has no such call for a directory
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// mkdirAll is os.MkdirAll on files.
func mkdirAll(files FileSystem, path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := mkdirAll(files, parent); err != nil {
		return err
	}
	if err := files.Mkdir(path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// syncParents makes durable every name on the way to path. Any of them may be new:
// made here, by the caller, or by a process that was killed. Some cannot be synced,
// as they are unreadable or on a read-only mount, so only a failure of the disk counts.
func syncParents(files FileSystem, path string) error {
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		if err := files.Sync(parent); errors.Is(err, syscall.EIO) || errors.Is(err, syscall.ENOSPC) {
			return err
		}
	}
	return nil
}
