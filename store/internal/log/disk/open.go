package disk

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/notify"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/base/tasks"
	"github.com/logbook/logbook/store/internal/log/disk/boltfile"
	"github.com/logbook/logbook/store/internal/log/disk/filelock"
	"github.com/logbook/logbook/store/internal/log/disk/journal"
)

// Options set up a log.
type Options struct {
	ReadOnly bool
	// MustExist keeps Open from creating anything in a directory that holds no database.
	MustExist bool
	// LockWait is how long Open waits for another holder of the directory's lock.
	LockWait time.Duration
	Reporter *tasks.Reporter
	// SegmentBytes is how much is appended to one journal file before the journal rotates.
	SegmentBytes int64
	// CheckpointBytes is how much may wait in memory before a checkpoint starts.
	CheckpointBytes int
	// OpenFile creates the data files, and opens those of the journal.
	OpenFile   func(path string, flag int) (journal.File, error)
	FileSystem FileSystem
	// CloseToReplace says that the system cannot rename a file over one that is open.
	CloseToReplace bool
}

// DefaultOptions returns the options of a writable log.
func DefaultOptions() Options {
	return Options{
		Reporter:        tasks.NewReporter(slog.Default()),
		SegmentBytes:    16 << 20,
		CheckpointBytes: 2 << 20,
		OpenFile:        journal.OpenFile,
		FileSystem:      osFileSystem{},
		CloseToReplace:  runtime.GOOS == "windows",
	}
}

// Open locks the directory at path and opens the log in it, creating both if
// need be. Call [Log.Load] next.
func Open(path string, options Options) (*Log, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	l := &Log{
		dir:           directory{path, options},
		shrinking:     make(chan struct{}, 1),
		checkpointDue: notify.NewSignal(),
		failed:        notify.NewSignal(),
		closing:       make(chan struct{}),
	}
	if err := l.openFiles(); err != nil {
		return nil, errors.Join(err, l.closeFiles())
	}
	return l, nil
}

func (l *Log) openFiles() error {
	if l.dir.MustExist { // before the lock leaves a file there
		if err := l.dir.ensureDatabase(); err != nil {
			return err
		}
	}
	lock, err := l.dir.lock()
	if err != nil {
		return err
	}
	if lock != nil {
		l.closers = append(l.closers, func() error { return filelock.Release(lock) })
	}
	if err := l.dir.ensureDatabase(); err != nil {
		return err
	}

	l.bolt, err = boltfile.Open(l.dir.file(boltName), l.dir.ReadOnly)
	if err != nil {
		return err
	}
	l.closers = append(l.closers, func() error { return l.bolt.Close() }) // a shrink may have replaced it
	l.id, l.state = l.bolt.ID(), l.bolt.State()
	l.checkpointed.Store(l.state.Seq)

	flag := os.O_RDWR
	if l.dir.ReadOnly {
		flag = os.O_RDONLY
	}
	files, err := l.dir.openJournalFiles(flag)
	if err != nil {
		return err
	}
	l.closers = append(l.closers, files[0].Close, files[1].Close)

	var replayed []*record.Group
	l.journal, replayed, err = journal.Open(files, l.id, l.state)
	if errors.Is(err, journal.ErrCheckpointTooOld) {
		return errs.Damaged(l.dir.file(boltName), "%v", err)
	}
	for _, g := range replayed {
		l.addPending(g)
	}
	return err
}

// Load visits the whole log. Nothing is written until all of it has been checked.
func (l *Log) Load(visit record.Visitor) (record.State, error) {
	if err := l.bolt.Load(visit); err != nil {
		return record.State{}, err
	}
	for _, g := range l.pending.groups {
		g.Visit(visit)
	}
	if l.dir.ReadOnly {
		return l.state, nil
	}
	return l.state, l.startWriting()
}

// startWriting first makes durable all that was read. After a kill or a failed
// sync, a frame, a checkpoint or a rename may exist only in the page cache.
func (l *Log) startWriting() error {
	if err := l.bolt.MakeDurable(); err != nil {
		return err
	}
	if err := l.commitToBolt(l.pending.groups, nil); err != nil {
		return err
	}
	if err := errors.Join(l.dir.sync(), l.journal.Rotate(l.state.Seq)); err != nil {
		return err
	}
	l.writing = true
	l.background.Go(l.runInBackground)
	return nil
}

// Close leaves everything in the bbolt file, if it can, and unlocks the directory.
func (l *Log) Close() error {
	close(l.closing)
	l.background.Wait()
	l.shrinking <- struct{}{} // a shrink stops at its next step

	var err error
	if l.writing && l.Err() == nil {
		// The rotation makes the journal name this checkpoint, so that the next open would notice its loss.
		err = l.checkpointThrough(l.state.Seq)
		if err == nil {
			err = l.journal.Rotate(l.state.Seq)
		}
	}
	return errors.Join(err, l.closeFiles())
}

func (l *Log) closeFiles() (err error) {
	for _, closeFile := range slices.Backward(l.closers) {
		err = errors.Join(err, closeFile())
	}
	return err
}
