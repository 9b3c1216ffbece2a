package boltfile

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/logbook/logbook/store/internal/base/record"
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	byteOrder  = binary.BigEndian
)

// checkpoint says which groups the file holds, and what it must contain.
type checkpoint struct {
	ID    record.ID
	State record.State
	Tally tally
}

// tally sums up a set of sealed values, in any order. It shows a value that is
// intact but should be absent, or absent but should be there.
type tally struct {
	Count  uint64
	Digest uint64
}

func (t *tally) add(sealed []byte) {
	t.Count++
	t.Digest += checksumOf(sealed)
}

func (t *tally) remove(sealed []byte) {
	t.Count--
	t.Digest -= checksumOf(sealed)
}

func checksumOf(sealed []byte) uint64 {
	return uint64(byteOrder.Uint32(sealed[len(sealed)-crc32.Size:]))
}

// seal appends to b the checksum of b[start:].
func seal(b []byte, start int) []byte {
	return byteOrder.AppendUint32(b, crc32.Checksum(b[start:], castagnoli))
}

func unseal(sealed []byte) (content []byte, intact bool) {
	if len(sealed) < crc32.Size {
		return nil, false
	}
	content = sealed[:len(sealed)-crc32.Size]
	return content, uint64(crc32.Checksum(content, castagnoli)) == checksumOf(sealed)
}

type fixedSize interface {
	uint32 | checkpoint
}

func sealFixed[T fixedSize](value T) []byte {
	b, _ := binary.Append(nil, byteOrder, value) // fails only on a type of no fixed size
	return seal(b, 0)
}

func unsealFixed[T fixedSize](sealed []byte, value *T) bool {
	content, intact := unseal(sealed)
	n, err := binary.Decode(content, byteOrder, value)
	return intact && err == nil && n == len(content)
}

func revKey(rev int64) []byte {
	return byteOrder.AppendUint64(make([]byte, 0, 8), uint64(rev))
}
