package journal

import (
	"errors"
	"os"

	"github.com/logbook/logbook/store/internal/log/disk/volume"
)

// FrameBytes returns the most that a frame takes for so many writes, of so many bytes in all.
func FrameBytes(writes, bytes int) int64 {
	const overhead = 64
	return int64(bytes + (writes+1)*overhead)
}

// Growth returns how much [Journal.MakeRoom] would add to the active file.
func (j *Journal) Growth(frameBytes, step int64) int64 {
	size := j.active.Size
	if j.end+frameBytes <= size {
		return 0
	}
	return wholeBlocks(max(j.end+frameBytes, size+min(size, step))) - size
}

// MakeRoom grows the active file if the next frame might not fit. Growing costs
// three syncs, so it doubles the file even if less would do, but adds no more than step for that.
func (j *Journal) MakeRoom(frameBytes, step int64) error {
	growth := j.Growth(frameBytes, step)
	if growth == 0 {
		return nil
	}
	if err := j.active.extend(growth); err != nil {
		return err
	}
	h := j.active.header
	h.Size += growth
	return j.writeHeader(j.active, h)
}

// LongerThan reports whether a rotation or two could cut a file to keep bytes.
func (j *Journal) LongerThan(keep int64) bool {
	return max(j.active.Size, j.spare.Size) > sizeToKeep(keep)
}

func sizeToKeep(keep int64) int64 {
	return max(wholeBlocks(keep), initialSize)
}

func wholeBlocks(bytes int64) int64 {
	return (bytes + blockSize - 1) / blockSize * blockSize
}

// StartWipe makes the next two rotations each cut a file to its first size, and erase its old frames.
func (j *Journal) StartWipe() {
	j.active.mustWipe, j.spare.mustWipe = true, true
}

// Wiped reports whether those rotations have happened.
func (j *Journal) Wiped() bool {
	return !j.active.mustWipe && !j.spare.mustWipe
}

// PunchObsolete gives back the space of the frames that the checkpoint had at [Open].
// It is for a journal that has not been rotated since, and starts a wipe, which mends the holes.
func (j *Journal) PunchObsolete() error {
	j.StartWipe()
	return errors.Join(j.active.punchObsolete(), j.spare.punchObsolete())
}

func (s *segment) punchObsolete() error {
	length := s.obsoleteBytes / blockSize * blockSize // no block that a needed frame is in
	if length == 0 {
		return nil
	}
	file, err := os.OpenFile(s.file.Name(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(volume.Punch(file, volume.Extent{Offset: framesOffset, Length: length}), file.Close())
}
