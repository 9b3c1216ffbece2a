package disk

import (
	"log/slog"
	"os"
	"runtime"
	"time"

	"github.com/logbook/logbook/store/internal/base/tasks"
	"github.com/logbook/logbook/store/internal/log/disk/boltfile"
	"github.com/logbook/logbook/store/internal/log/disk/journal"
	"github.com/logbook/logbook/store/internal/log/disk/volume"
)

// Options set up a log.
type Options struct {
	ReadOnly bool
	// MustExist keeps Open from creating anything in a directory that holds no database.
	MustExist bool
	// LockWait is how long Open waits for another holder of the directory's lock.
	LockWait time.Duration
	Reporter *tasks.Reporter

	// FileSizeLimit bounds the lengths of the files together. 0 means no limit.
	FileSizeLimit int64
	// SegmentBytes is how much is appended to one journal file before the journal rotates.
	SegmentBytes int64
	// CheckpointBytes is how much may wait in memory before a checkpoint starts.
	CheckpointBytes int

	// OpenFile creates the data files, and opens those of the journal.
	OpenFile   func(path string, flag int) (journal.File, error)
	FileSystem FileSystem
	// Allocate grows the reserve.
	Allocate func(*os.File, volume.Extent) error
	// CloseToReplace says that the system cannot rename a file over one that is open.
	CloseToReplace bool

	small bool // FitTo has had an effect
}

// DefaultOptions returns the options of a writable log.
func DefaultOptions() Options {
	return Options{
		Reporter:        tasks.NewReporter(slog.Default()),
		SegmentBytes:    16 << 20,
		CheckpointBytes: 2 << 20,
		OpenFile:        journal.OpenFile,
		FileSystem:      osFileSystem{},
		Allocate:        volume.Allocate,
		CloseToReplace:  runtime.GOOS == "windows",
	}
}

// FitTo keeps the journal in proportion to a database that can have no more than so many bytes.
// Open does so for the volume and for FileSizeLimit.
func (o *Options) FitTo(bytes int64) {
	if segment := max(bytes/32, 64<<10); segment < o.SegmentBytes {
		o.small = true
		o.SegmentBytes, o.CheckpointBytes = segment, min(o.CheckpointBytes, int(segment/2))
	}
}

func (o *Options) boltMode() boltfile.Mode {
	switch {
	case o.ReadOnly:
		return boltfile.ReadOnly
	case o.small || o.FileSizeLimit > 0:
		return boltfile.FirstFit
	}
	return boltfile.ReadWrite
}

// journalStep is the most that a file of the journal grows by, ahead of need.
func (o *Options) journalStep() int64 {
	return max(o.SegmentBytes/8, 32<<10)
}

// journalFileBytes is the length that a file of the journal reaches if its frames are small.
func (o *Options) journalFileBytes() int64 {
	return o.SegmentBytes + 2*o.journalStep()
}
