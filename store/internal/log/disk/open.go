package disk

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/notify"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/log/disk/boltfile"
	"github.com/logbook/logbook/store/internal/log/disk/filelock"
	"github.com/logbook/logbook/store/internal/log/disk/journal"
	"github.com/logbook/logbook/store/internal/log/disk/volume"
)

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
		reserveShort:  notify.NewSignal(),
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

	if usage, err := volume.Stat(l.dir.path); err == nil {
		l.dir.FitTo(usage.Total)
	}
	if l.dir.FileSizeLimit > 0 {
		l.dir.FitTo(l.dir.FileSizeLimit)
	}

	l.bolt, err = boltfile.Open(l.dir.file(boltName), l.dir.boltMode())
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
	for _, size := range l.bolt.Largest() {
		l.room.largest.Add(size)
	}
	l.measureUsage()
	for _, g := range l.pending.groups {
		g.Visit(visit)
	}
	if l.dir.ReadOnly {
		return l.state, nil
	}
	return l.state, l.dir.asStatus(l.startWriting())
}

// startWriting first makes durable all that was read. After a kill or a failed
// sync, a frame, a checkpoint or a rename may exist only in the page cache.
//
// If there is no room for the checkpoint, the log opens all the same, and takes no group until there is.
func (l *Log) startWriting() error {
	_ = l.dir.removeShrunkBolt() // it only takes space, and the next shrink says why it cannot be removed
	if err := l.spendingReserve(l.bolt.MakeDurable); err != nil {
		return err
	}
	err := l.commitToBolt(l.pending.groups, nil)
	if log.IsNoRoom(err) && l.journal.PunchObsolete() == nil { // the reserve is gone, or an earlier release has kept none
		err = l.commitToBolt(l.pending.groups, nil)
	}
	if log.IsNoRoom(err) {
		err = l.spendingReserve(l.journal.MakeDurable)
	}
	if err != nil {
		return err
	}
	if err := l.dir.sync(); err != nil {
		return err
	}
	if err := l.rotateAndTrim(); err != nil {
		return err
	}
	l.writing = true
	l.background.Go(l.runInBackground)
	return nil
}

// rotateAndTrim leaves the rotation to the next append or open, if there is no room for it.
func (l *Log) rotateAndTrim() error {
	err := l.spendingReserve(func() error { return l.rotate(l.dir.journalFileBytes()) })
	l.trimReserve()
	if log.IsNoRoom(err) {
		return nil
	}
	return err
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
			err = l.rotateAndTrim()
		} else if log.IsNoRoom(err) {
			err = nil // the journal keeps the groups
		}
		if l.state.Head == record.EmptyState().Head { // there is nothing to delete, so no room is held for that
			_ = l.dir.remove(reserveName) // which only saves space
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
