package boltfile

import (
	"encoding/binary"

	"github.com/logbook/logbook/store/internal/base/invariant"
	"github.com/logbook/logbook/store/internal/base/record"
)

// checkpoint says which groups the file holds, and what it must contain.
type checkpoint struct {
	ID     record.ID
	State  record.State
	Totals totals
}

// totals is the count of the stored values and the sum of their checksums. It
// reveals a value that is missing, or that is intact but should be gone.
type totals struct {
	Count  uint64
	Digest uint64
}

func (t *totals) add(stored []byte) {
	t.Count++
	t.Digest += checksumOf(stored)
}

func (t *totals) remove(stored []byte) {
	t.Count--
	t.Digest -= checksumOf(stored)
}

// fixedSize is the values of the state bucket.
type fixedSize interface {
	uint32 | checkpoint
}

func encodeFixed[T fixedSize](value T) []byte {
	b, err := binary.Append(nil, byteOrder, value)
	invariant.NoError(err, "the type has a fixed size")
	return appendChecksum(b, 0)
}

func decodeFixed[T fixedSize](stored []byte, value *T) bool {
	content, intact := verifyChecksum(stored)
	n, err := binary.Decode(content, byteOrder, value)
	return intact && err == nil && n == len(content)
}
