package boltcheck

import (
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
)

const (
	metaPages   = 2
	magic       = 0xED0CDAED
	version     = 2
	noFreelist  = ^uint64(0)
	minPageSize = 1024
)

// meta follows the header of each of the first two pages.
type meta struct {
	Magic, Version, PageSize, Flags uint32
	Root, Sequence, Freelist        uint64
	Pages                           uint64 // in use or free; the file may be longer
	Commit                          uint64
	Checksum                        uint64 // FNV-1a of the above
}

var errNoMeta = errors.New("it has no intact meta page")

// Meta returns nil if both meta pages can be read and one is intact. If not, bbolt
// panics at the start of a transaction, and keeps the locks that it holds there.
func Meta(file io.ReaderAt, pageSize int64) error {
	_, err := newestMeta(file, pageSize)
	return err
}

// newestMeta chooses as bbolt does.
func newestMeta(file io.ReaderAt, pageSize int64) (meta, error) {
	first, firstErr := readMeta(file, 0)
	if firstErr == nil {
		pageSize = int64(first.PageSize)
	} else if !errors.Is(firstErr, errNoMeta) {
		return meta{}, firstErr
	}
	second, err := readMeta(file, pageSize)
	if firstErr == nil && (errors.Is(err, errNoMeta) || err == nil && first.Commit >= second.Commit) {
		return first, nil
	}
	return second, err
}

func readMeta(file io.ReaderAt, offset int64) (m meta, err error) {
	const checksumOffset = 56
	encoded := make([]byte, checksumOffset+8)
	if _, err := file.ReadAt(encoded, offset+headerSize); errors.Is(err, io.EOF) {
		return m, errors.New("it is too short for its meta pages")
	} else if err != nil {
		return m, err
	}
	sum := fnv.New64a()
	sum.Write(encoded[:checksumOffset])
	_, err = binary.Decode(encoded, byteOrder, &m)
	if err != nil || m.Magic != magic || m.Version != version || m.PageSize < minPageSize || m.Checksum != sum.Sum64() {
		return m, errNoMeta
	}
	return m, nil
}
