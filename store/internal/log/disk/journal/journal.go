// Package journal makes a commit group durable with one write and one sync.
//
// It has two segment files. Frames are appended to the active one while the
// other waits for a checkpoint to store its groups. A rotation exchanges their roles.
// docs/format.md gives the bytes.
package journal

import (
	"crypto/rand"
	"encoding/binary"
	"errors"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
)

// ErrCheckpointTooOld says that the journal has reused the space of groups
// that are missing from the checkpoint it was opened with.
var ErrCheckpointTooOld = errors.New("its checkpoint is older than the journal needs")

// Journal is for one goroutine at a time. After any error it must not be
// written again: what reached the disk is unknown.
type Journal struct {
	active, spare *segment
	end           int64 // of the last frame in active
	frame         []byte
}

// Create makes two empty files into a journal for the groups after the given sequence.
func Create(files [2]File, id record.ID, after uint64) error {
	for i, file := range files {
		s := segment{file: file, header: newHeader(id, uint64(i), after, initialSize)}
		content, h := make([]byte, initialSize), s.encode()
		copy(content, h)
		copy(content[blockSize:], h)
		if err := s.writeDurably(content, 0); err != nil {
			return err
		}
	}
	return nil
}

func newHeader(id record.ID, generation, base uint64, size int64) header {
	h := header{Magic: magic, Format: record.Format, ID: id, Generation: generation, Base: base, Size: size}
	rand.Read(h.Salt[:])
	return h
}

// Open returns the journal and its groups after the checkpoint. It writes
// nothing. Before appending, the caller must checkpoint those groups and call
// [Journal.Rotate], which leaves any torn frame behind under an old salt.
func Open(files [2]File, id record.ID, checkpoint record.State) (*Journal, []*record.Group, error) {
	first, err := readSegment(files[0], id)
	if err != nil {
		return nil, nil, err
	}
	second, err := readSegment(files[1], id)
	if err != nil {
		return nil, nil, err
	}
	j := &Journal{active: first, spare: second}
	if j.spare.Salt == j.active.Salt {
		return nil, nil, errs.Damaged(files[0].Name(), "it and %s are copies of the same file", files[1].Name())
	}
	if j.spare.Generation > j.active.Generation {
		j.active, j.spare = j.spare, j.active
	}
	if checkpoint.Seq < j.spare.Base {
		return nil, nil, ErrCheckpointTooOld
	}

	r := replay{state: checkpoint}
	if checkpoint.Seq < j.active.Base {
		if err := r.read(j.spare, j.active.Base); err != nil {
			return nil, nil, err
		}
		if r.state.Seq < j.active.Base {
			return nil, nil, errs.Damaged(j.spare.file.Name(), "group %d is lost", r.state.Seq+1)
		}
	}
	if err := r.read(j.active, ^uint64(0)); err != nil {
		return nil, nil, err
	}
	return j, r.groups, nil
}

// replay collects consecutive groups.
type replay struct {
	state  record.State
	groups []*record.Group
}

func (r *replay) read(s *segment, through uint64) error {
	data, err := s.readFrames()
	if err != nil {
		return err
	}
	tail := data
	for encoded, rest := range intactFrames(data, s.Salt) {
		tail = rest
		seq, _ := binary.Uvarint(encoded)
		if seq <= r.state.Seq || seq > through {
			continue
		}
		// A frame is written only once the one before it is synced.
		if seq > r.state.Seq+1 {
			return errs.Damaged(s.file.Name(), "group %d is lost, though group %d follows it", r.state.Seq+1, seq)
		}
		g, err := record.DecodeGroup(encoded)
		if err == nil {
			err = g.CheckFollows(r.state)
		}
		if err != nil {
			return errs.Damaged(s.file.Name(), "group %d: %v", seq, err)
		}
		r.state, r.groups = g.State, append(r.groups, g)
	}
	if !couldBeTorn(tail, s.Salt) {
		return errs.Damaged(s.file.Name(), "it ends in more than one broken frame")
	}
	return nil
}

// Append returns once g is durable.
func (j *Journal) Append(g *record.Group) error {
	const maxKeptBuffer = 4 << 20
	frame := encodeFrame(j.frame, j.active.Salt, g)
	if cap(frame) <= maxKeptBuffer {
		j.frame = frame
	}
	end := j.end + int64(len(frame))
	if end > j.active.Size {
		if err := j.active.grow(end); err != nil {
			return err
		}
	}
	if err := j.active.writeDurably(frame, j.end); err != nil {
		return err
	}
	j.end = end
	return nil
}

// UsedBytes returns the bytes of the frames in the active segment.
func (j *Journal) UsedBytes() int64 {
	return j.end - framesOffset
}

// SpareLastSeq returns the last sequence in the spare segment. A checkpoint
// must have reached it before the next rotation.
func (j *Journal) SpareLastSeq() uint64 {
	return j.active.Base
}

// Rotate empties the spare segment and makes it the active one, for the groups
// after the given sequence.
func (j *Journal) Rotate(after uint64) error {
	size := j.spare.Size
	if j.spare.mustWipe {
		size = min(size, initialSize)
	}
	if err := j.spare.writeHeader(newHeader(j.active.ID, j.active.Generation+1, after, size)); err != nil {
		return err
	}
	if j.spare.mustWipe {
		if err := j.spare.wipe(); err != nil {
			return err
		}
		j.spare.mustWipe = false
	}
	j.active, j.spare, j.end = j.spare, j.active, framesOffset
	return nil
}

// StartWipe makes the next two rotations each cut a file to its first size, and erase its old frames.
func (j *Journal) StartWipe() {
	j.active.mustWipe, j.spare.mustWipe = true, true
}

// Wiped reports whether those rotations have happened.
func (j *Journal) Wiped() bool {
	return !j.active.mustWipe && !j.spare.mustWipe
}
