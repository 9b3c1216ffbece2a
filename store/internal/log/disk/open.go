package disk

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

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
	Reporter *tasks.Reporter
	// SegmentBytes is how much is appended to one journal file before the journal rotates.
	SegmentBytes int64
	// CheckpointBytes is how much may wait in memory before a checkpoint starts.
	CheckpointBytes int
	// OpenFile creates the data files, and opens those of the journal.
	OpenFile   func(path string, flag int) (journal.File, error)
	FileSystem FileSystem
}

// DefaultOptions returns the options of a writable log.
func DefaultOptions() Options {
	return Options{
		Reporter:        tasks.NewReporter(slog.Default()),
		SegmentBytes:    16 << 20,
		CheckpointBytes: 2 << 20,
		OpenFile:        journal.OpenFile,
		FileSystem:      osFileSystem{},
	}
}

// Open locks the directory at path and opens the log in it, creating both if
// need be. Call [Log.Load] next.
func Open(path string, options Options) (*Log, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	l := &Log{dir: directory{path, options}, checkpointDue: notify.NewSignal(), failed: notify.NewSignal(), closing: make(chan struct{})}
	if err := l.openFiles(); err != nil {
		return nil, errors.Join(err, l.closeFiles())
	}
	return l, nil
}

func (l *Log) openFiles() error {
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
	l.closers = append(l.closers, l.bolt.Close)
	l.state = l.bolt.State()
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
	l.journal, replayed, err = journal.Open(files, l.bolt.ID(), l.state)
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
