package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/invariant"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/log/disk/volume"
)

// A segment opens with two copies of its header, a block apart, so that one
// survives if the other is torn or damaged. Frames follow.
const (
	blockSize    = 4096
	framesOffset = 2 * blockSize
	initialSize  = 8 * blockSize
)

var magic = [8]byte([]byte("LOGBOOKJ"))

type header struct {
	Magic      [8]byte
	Format     uint32
	ID         record.ID
	Generation uint64 // rises with each header that the journal writes
	Salt       salt
	Base       uint64 // the sequence before that of the first frame
	Size       int64  // a shorter file has been truncated
}

func (h header) encode() []byte {
	b, err := binary.Append(nil, byteOrder, h)
	invariant.NoError(err, "every field of a header has a fixed size")
	return byteOrder.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func decodeHeader(block []byte) (h header, intact bool) {
	n, err := binary.Decode(block, byteOrder, &h)
	intact = err == nil && h.Magic == magic && h.Format == record.Format1 && h.Size >= framesOffset &&
		crc32.Checksum(block[:n], castagnoli) == byteOrder.Uint32(block[n:])
	return h, intact
}

// segment is one of the journal's two files.
type segment struct {
	file File
	header
	goodCopy int64 // which copy is known to hold the header
	mustWipe bool  // its next use must leave no byte of its present frames

	// These are as the journal was opened.
	obsoleteBytes int64         // of the frames at its start that the checkpoint had
	lastFrame     volume.Extent // of those that it lacked
}

func readSegment(file File, id record.ID) (*segment, error) {
	blocks := make([]byte, framesOffset)
	if _, err := file.ReadAt(blocks, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var s *segment
	for i := range int64(2) {
		h, intact := decodeHeader(blocks[i*blockSize:])
		if intact && (s == nil || h.Generation > s.Generation) {
			s = &segment{file: file, header: h, goodCopy: i}
		}
	}
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case s == nil:
		return nil, errs.Damaged(file.Name(), "it has no intact header")
	case s.ID != id:
		return nil, errs.Damaged(file.Name(), "it belongs to database %x, not %x", s.ID, id)
	case info.Size() < s.Size:
		return nil, errs.Damaged(file.Name(), "it was cut from %d bytes to %d", s.Size, info.Size())
	}
	return s, nil
}

// writeHeader replaces one copy at a time, the known good one last.
func (s *segment) writeHeader(h header) error {
	encoded, first := h.encode(), 1-s.goodCopy
	if err := s.writeDurably(encoded, first*blockSize); err != nil {
		return err
	}
	if err := s.writeDurably(encoded, s.goodCopy*blockSize); err != nil {
		s.goodCopy = first
		return err
	}
	s.header = h
	return nil
}

// extend lengthens the file, but leaves the header to the caller. It writes zeros, because
// a sync is quickest when the blocks under a frame are already allocated and written.
func (s *segment) extend(length int64) error {
	err := s.writeZeros(s.Size, s.Size+length)
	if log.IsNoRoom(err) {
		if err := s.file.Truncate(s.Size); err != nil {
			return err
		}
	}
	return err
}

// cut shortens the file to the size in its header, which must be new, and wipes it if that is due.
func (s *segment) cut() error {
	if err := s.file.Truncate(s.Size); err != nil || !s.mustWipe {
		return err
	}
	if err := s.writeZeros(framesOffset, s.Size); err != nil {
		return err
	}
	s.mustWipe = false
	return nil
}

// rewriteLastFrame writes again the only frame that may not be on the disk. A sync
// alone would not do, as one that has failed leaves its pages marked as clean.
func (s *segment) rewriteLastFrame() error {
	if s.lastFrame.Length == 0 {
		return nil
	}
	frame := make([]byte, s.lastFrame.Length)
	if _, err := s.file.ReadAt(frame, s.lastFrame.Offset); err != nil {
		return err
	}
	return s.writeDurably(frame, s.lastFrame.Offset)
}

// writeZeros returns once they are durable.
func (s *segment) writeZeros(from, to int64) error {
	// One large write would leave large pages in the cache, each slower to sync.
	zeros := make([]byte, 4*blockSize)
	for ; to-from > int64(len(zeros)); from += int64(len(zeros)) {
		if err := s.write(zeros, from); err != nil {
			return err
		}
	}
	return s.writeDurably(zeros[:to-from], from)
}

func (s *segment) writeDurably(data []byte, offset int64) error {
	if err := s.write(data, offset); err != nil {
		return err
	}
	return s.file.Sync()
}

// write fails with a [log.NoRoomError] only if the file is left without the data.
// A write that is cut short may have lacked only bytes that were there already.
func (s *segment) write(data []byte, offset int64) error {
	_, err := s.file.WriteAt(data, offset)
	if !volume.IsFull(err) {
		return err
	}
	found := make([]byte, len(data))
	n, readErr := s.file.ReadAt(found, offset)
	switch {
	case readErr != nil && !errors.Is(readErr, io.EOF):
		return errors.Join(err, readErr)
	case bytes.Equal(found[:n], data) && len(bytes.Trim(data, "\x00")) > 0: // zeros may be a hole, which still lacks its space
		return nil
	}
	return &log.NoRoomError{Cause: err}
}

func (s *segment) readFrames() ([]byte, error) {
	data := make([]byte, s.Size-framesOffset)
	_, err := s.file.ReadAt(data, framesOffset)
	return data, err
}
