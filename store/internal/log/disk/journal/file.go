package journal

import (
	"io"
	"io/fs"
	"os"
)

// File is what a journal needs of a file. Tests wrap it to inject faults.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Name() string
	Stat() (fs.FileInfo, error)
	Truncate(size int64) error
	// Sync makes the file's data and length durable.
	Sync() error
}

// OpenFile opens a file of the operating system, private to its owner.
func OpenFile(path string, flag int) (File, error) {
	f, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

type osFile struct {
	*os.File
}
