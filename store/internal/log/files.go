package log

import (
	"context"
	"errors"
)

// FileLog is a log in files, on a volume that can fill.
//
// When it lacks room, a call changes nothing and fails with a 507 that wraps a [NoRoomError].
type FileLog interface {
	Log
	// Reserve secures all the room that the next group will take, if it is within
	// the demand. Only the committer calls it, and each call replaces the last.
	Reserve(Demand) error
	// HasRoom estimates whether Reserve would succeed. It takes no room, and never waits.
	HasRoom(Demand) bool
	// Shrink gives back the files' free space, and leaves in them no byte of a
	// record that was discarded before the call. All other calls may go on meanwhile.
	Shrink(context.Context) error
	Space() Space
}

// Space is how the files of a log stand for room.
type Space struct {
	FileSizeLimit int64 // 0 if there is none
	// FreeBytes is the free space of the volume. It is -1 if there is no volume, or the system does not tell.
	FreeBytes int64
	// ReservedBytes is the space that is held back for checkpoints, deletions and compaction. DiskBytes leaves it out.
	ReservedBytes int64
}

// Priority says how much room a write must leave for others.
type Priority uint8

// The priorities, from the lowest.
const (
	// Growing must leave room for deletions and for compaction.
	Growing Priority = iota
	// Deleting must leave room for compaction.
	Deleting
	// Essential may take all there is.
	Essential
)

// Demand is the size of some writes.
type Demand struct {
	Priority Priority
	Writes   int
	Bytes    int // of all keys and values
	Largest  int // the bytes of the largest write
}

// NoRoomError is a lack of space that has left the files sound, so that the call can be made again.
type NoRoomError struct {
	Cause error
	// Short is how many more bytes would do. It is 0 if discarding records is not known to help.
	Short int64
}

func (e *NoRoomError) Error() string { return e.Cause.Error() }
func (e *NoRoomError) Unwrap() error { return e.Cause }

// IsNoRoom reports whether err wraps a [NoRoomError].
func IsNoRoom(err error) bool {
	_, found := errors.AsType[*NoRoomError](err)
	return found
}
