package journal

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"

	"github.com/logbook/logbook/store/internal/base/record"
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	byteOrder  = binary.BigEndian
)

// salt opens each frame. It is drawn anew whenever a segment is reused, so
// neither a stale frame nor a user's bytes can pass for a current frame.
type salt [8]byte

// A frame is the salt, a checksum of all that follows it, the length of the
// encoded group, and the group.
const (
	checksumOffset = 8
	lengthOffset   = 12
	groupOffset    = 16
)

// encodeFrame overwrites buf with the frame of g.
func encodeFrame(buf []byte, s salt, g *record.Group) []byte {
	frame := g.AppendTo(append(buf[:0], make([]byte, groupOffset)...))
	copy(frame, s[:])
	byteOrder.PutUint32(frame[lengthOffset:], uint32(len(frame)-groupOffset))
	byteOrder.PutUint32(frame[checksumOffset:], crc32.Checksum(frame[lengthOffset:], castagnoli))
	return frame
}

// intactFrames yields the encoded group of each whole frame in data, and the
// rest of data. It looks past a broken frame, since only what follows one tells
// damage from a torn write.
func intactFrames(data []byte, s salt) iter.Seq2[[]byte, []byte] {
	return func(yield func(group, rest []byte) bool) {
		for {
			start := bytes.Index(data, s[:])
			if start < 0 {
				return
			}
			data = data[start:]
			group, intact := decodeFrame(data)
			if !intact {
				data = data[1:]
				continue
			}
			data = data[groupOffset+len(group):]
			if !yield(group, data) {
				return
			}
		}
	}
}

// couldBeTorn reports whether a crash explains what follows the last intact frame.
// It does not if a second frame starts there, as the first was synced before that one was written.
func couldBeTorn(tail []byte, s salt) bool {
	return len(tail) == 0 || !bytes.Contains(tail[1:], s[:])
}

func decodeFrame(data []byte) (group []byte, intact bool) {
	if len(data) < groupOffset {
		return nil, false
	}
	end := groupOffset + int64(byteOrder.Uint32(data[lengthOffset:]))
	if end > int64(len(data)) {
		return nil, false
	}
	return data[groupOffset:end], crc32.Checksum(data[lengthOffset:end], castagnoli) == byteOrder.Uint32(data[checksumOffset:])
}
