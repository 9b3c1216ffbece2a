// Package bare is the least that a durable write can cost: 600 bytes written to
// a zero-filled file, and a sync of its data.
package bare

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
)

const fileSize, writeSize = 16 << 20, 600

// Log is such a file.
type Log struct {
	file   *os.File
	offset int64
}

// Create makes one in dir.
func Create(dir string) (*Log, error) {
	file, err := os.Create(filepath.Join(dir, "bare"))
	if err != nil {
		return nil, err
	}
	// Larger writes would leave larger pages in the cache, which are slower to sync.
	block := make([]byte, 4096)
	for written := 0; written < fileSize && err == nil; written += len(block) {
		_, err = file.Write(block)
	}
	if err := errors.Join(err, file.Sync()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Log{file: file}, nil
}

var data = bytes.Repeat([]byte("x"), writeSize)

// Append makes one durable write.
func (l *Log) Append() error {
	if _, err := l.file.WriteAt(data, l.offset); err != nil {
		return err
	}
	l.offset = (l.offset + writeSize) % (fileSize - writeSize)
	return syncData(l.file)
}

// Close leaves the file where it is.
func (l *Log) Close() error {
	return l.file.Close()
}
