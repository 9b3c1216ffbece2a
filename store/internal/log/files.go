package log

import "context"

// FileLog is a log in files, on a volume that can fill.
type FileLog interface {
	Log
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
	// Full says that the last write that would have grown the data was refused
	// for lack of room, and that there is still none for it.
	Full bool
}
