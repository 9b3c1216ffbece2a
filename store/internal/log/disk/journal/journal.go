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
	"github.com/logbook/logbook/store/internal/log/disk/volume"
)

// ErrCheckpointTooOld says that the journal has reused the space of groups
// that are missing from the checkpoint it was opened with.
var ErrCheckpointTooOld = errors.New("its checkpoint is older than the journal needs")

// Journal is for one goroutine at a time. After any error but a log.NoRoomError
// it must not be written again: what reached the disk is unknown.
type Journal struct {
	active, spare *segment
	end           int64 // of the last frame in active
	frame         []byte

	generation uint64 // the highest that either file may have
	replayed   uint64 // the last sequence that was found at Open
	mustRotate bool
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
	h := header{Magic: magic, Format: record.Format1, ID: id, Generation: generation, Base: base, Size: size}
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
	j := &Journal{active: first, spare: second, generation: max(first.Generation, second.Generation), mustRotate: true}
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
	if checkpoint.Seq >= j.active.Base {
		j.spare.obsoleteBytes = j.spare.Size - framesOffset
	} else {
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
	j.replayed = r.state.Seq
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
	tail, before := data, len(r.groups)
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
		length := int64(groupOffset + len(encoded))
		s.lastFrame = volume.Extent{Offset: s.Size - int64(len(rest)) - length, Length: length}
		if len(r.groups) == before {
			s.obsoleteBytes = s.lastFrame.Offset - framesOffset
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
	if err := j.MakeRoom(int64(len(frame)), 0); err != nil {
		return err
	}
	// If this finds no room, the next frame overwrites what it has left.
	if err := j.active.writeDurably(frame, j.end); err != nil {
		return err
	}
	j.end += int64(len(frame))
	return nil
}

// MakeDurable is for when the frames that [Open] found cannot be checkpointed yet.
func (j *Journal) MakeDurable() error {
	return errors.Join(j.spare.rewriteLastFrame(), j.active.rewriteLastFrame())
}

// UsedBytes returns the bytes of the frames in the active segment.
func (j *Journal) UsedBytes() int64 {
	return j.end - framesOffset
}

// MustRotate reports whether nothing may be appended before a rotation. That is so
// after [Open], and after the write of a header has found no room.
func (j *Journal) MustRotate() bool {
	return j.mustRotate
}

// RotationNeeds returns the sequence that a checkpoint must have reached before the
// next rotation: the last in the spare segment, and the last that was replayed.
func (j *Journal) RotationNeeds() uint64 {
	return max(j.active.Base, j.replayed)
}

// Rotate empties the spare segment, cuts it to keep bytes if it is longer, and
// makes it the active one, for the groups after the given sequence.
func (j *Journal) Rotate(after uint64, keep int64) error {
	if j.spare.mustWipe {
		keep = 0
	}
	size := min(j.spare.Size, sizeToKeep(keep))
	mustCut := size < j.spare.Size || j.spare.mustWipe
	j.mustRotate = true // from here on, the next Open may take the spare segment for the active one
	if err := j.writeHeader(j.spare, newHeader(j.active.ID, 0, after, size)); err != nil {
		return err
	}
	if mustCut {
		if err := j.spare.cut(); err != nil {
			return err
		}
	}
	j.active, j.spare, j.end, j.mustRotate = j.spare, j.active, framesOffset, false
	return nil
}

// writeHeader gives h the next generation. If it fails, either header may be the one that counts.
func (j *Journal) writeHeader(s *segment, h header) error {
	j.generation++
	h.Generation = j.generation
	err := s.writeHeader(h)
	if err != nil {
		j.mustRotate = true
	}
	return err
}
