package journal

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io/fs"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
)

// memoryFile can be read and no more, as [Open] needs no more.
type memoryFile struct {
	File
	content *bytes.Reader
}

type sizeOnly struct {
	fs.FileInfo
	size int64
}

func (s sizeOnly) Size() int64 { return s.size }

func (f memoryFile) ReadAt(p []byte, offset int64) (int, error) { return f.content.ReadAt(p, offset) }
func (f memoryFile) Stat() (fs.FileInfo, error)                 { return sizeOnly{size: f.content.Size()}, nil }
func (f memoryFile) Name() string                               { return "journal" }

// The salts are fixed, so that a failing input fails again.
var spareSalt, activeSalt = salt([]byte("previous")), salt([]byte("current!"))

const activeBase = 2

// segmentsOf returns a journal's files, with sound headers before the given frames.
func segmentsOf(spare, active []byte) [2][]byte {
	segment := func(s salt, base uint64, frames []byte) []byte {
		h := header{Magic: magic, Format: record.Format1, Generation: base, Salt: s, Base: base, Size: framesOffset + int64(len(frames))}
		content := make([]byte, framesOffset)
		copy(content, h.encode())
		copy(content[blockSize:], h.encode())
		return append(content, frames...)
	}
	return [2][]byte{segment(spareSalt, 0, spare), segment(activeSalt, activeBase, active)}
}

// replayOf returns the groups of a journal, or false if it is refused as damaged.
func replayOf(t *testing.T, segments [2][]byte) ([]*record.Group, bool) {
	t.Helper()
	files := [2]File{memoryFile{content: bytes.NewReader(segments[0])}, memoryFile{content: bytes.NewReader(segments[1])}}
	_, groups, err := Open(files, record.ID{}, record.EmptyState())
	require.True(t, err == nil || errors.Is(err, errs.ErrDamaged), "%v", err)
	return groups, err == nil
}

func sampleGroups() (groups []*record.Group) {
	for seq := range uint64(5) {
		rev := int64(seq) + 2
		groups = append(groups, &record.Group{
			State:   record.State{Seq: seq + 1, Head: rev, Floor: 1},
			Records: []*record.Record{{Rev: rev, PrevRev: rev - 2, Key: "/key", Value: []byte("value")}},
		})
	}
	return groups
}

func framesOf(s salt, groups []*record.Group) (frames []byte) {
	for _, g := range groups {
		frames = append(frames, encodeFrame(nil, s, g)...)
	}
	return frames
}

func FuzzOverwrittenBytesLoseNoGroupUnlessTheyReachTheLast(f *testing.F) {
	groups := sampleGroups()
	spare, active := framesOf(spareSalt, groups[:activeBase]), framesOf(activeSalt, groups[activeBase:])
	lastFrame := framesOf(activeSalt, groups[len(groups)-1:])
	for _, offset := range []uint16{20, blockSize + 20, framesOffset, framesOffset + lengthOffset, framesOffset + 90} {
		f.Add(true, offset, []byte{0xff})
		f.Add(false, offset, make([]byte, 60))
	}
	f.Fuzz(func(t *testing.T, inActive bool, offset uint16, noise []byte) {
		segments := segmentsOf(spare, active)
		target := segments[0]
		if inActive {
			target = segments[1]
		}
		copy(target[int(offset)%len(target):], noise)

		if replayed, ok := replayOf(t, segments); ok {
			require.GreaterOrEqual(t, len(replayed), activeBase)
			require.Equal(t, groups[:len(replayed)], replayed)
			require.True(t, len(replayed) == len(groups) || !bytes.HasSuffix(segments[1], lastFrame))
		}
	})
}

// The fuzzer could not find a checksum, so its bytes are given one.
func FuzzIntactFramesOfAnyContentReplayInOrderOrAreRefused(f *testing.F) {
	groups := sampleGroups()
	spare := framesOf(spareSalt, groups[:activeBase])
	f.Add(groups[2].AppendTo(nil), groups[3].AppendTo(nil), []byte{})
	f.Add(groups[2].AppendTo(nil), groups[4].AppendTo(nil), activeSalt[:])
	f.Fuzz(func(t *testing.T, first, second, between []byte) {
		frame := func(encoded []byte) []byte {
			checked := append(byteOrder.AppendUint32(nil, uint32(len(encoded))), encoded...)
			return slices.Concat(activeSalt[:], byteOrder.AppendUint32(nil, crc32.Checksum(checked, castagnoli)), checked)
		}
		replayed, _ := replayOf(t, segmentsOf(spare, slices.Concat(frame(first), between, frame(second))))
		state := record.EmptyState()
		for _, g := range replayed {
			require.NoError(t, g.CheckFollows(state))
			state = g.State
		}
	})
}
