package boltfile

import (
	"encoding/binary"
	"hash/crc32"
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	byteOrder  = binary.BigEndian
)

func checksumOf(stored []byte) uint64 {
	return uint64(byteOrder.Uint32(stored[len(stored)-crc32.Size:]))
}

// appendChecksum appends to b the checksum of b[start:].
func appendChecksum(b []byte, start int) []byte {
	return byteOrder.AppendUint32(b, crc32.Checksum(b[start:], castagnoli))
}

func verifyChecksum(stored []byte) (content []byte, intact bool) {
	if len(stored) < crc32.Size {
		return nil, false
	}
	content = stored[:len(stored)-crc32.Size]
	return content, uint64(crc32.Checksum(content, castagnoli)) == checksumOf(stored)
}
