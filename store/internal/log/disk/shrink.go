package disk

import (
	"context"
	"errors"
	"fmt"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/log/disk/boltfile"
	"github.com/logbook/logbook/store/internal/log/disk/volume"
)

const (
	// shrunkBoltName is the bbolt file that a shrink is writing. Nothing reads it until it is renamed.
	shrunkBoltName = "logbook.db.shrink"
	// oldShrinkDirName is where the first release wrote it.
	oldShrinkDirName = "shrink"
)

// Shrink packs the bbolt file into a new one, renames that over it, and wipes the journal.
//
// Appends wait only for the journal's two rotations. The new file has the same ID
// and checkpoint as the old one, so a crash may leave either.
func (l *Log) Shrink(ctx context.Context) error {
	select {
	case l.shrinking <- struct{}{}:
		defer func() { <-l.shrinking }()
	case <-l.closing:
		return errs.Closed()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := l.checkShrinkMayGoOn(ctx); err != nil {
		return err
	}
	if err := errors.Join(l.dir.FileSystem.RemoveAll(l.dir.file(oldShrinkDirName)), l.dir.removeShrunkBolt()); err != nil {
		return err
	}
	if err := l.repack(ctx); err != nil {
		if volume.IsFull(err) {
			err = errs.NoRoom(fmt.Errorf("a shrink needs room for a copy of the data: %w", err))
		}
		return errors.Join(err, l.dir.removeShrunkBolt())
	}
	return l.wipeJournal(ctx)
}

func (l *Log) checkShrinkMayGoOn(ctx context.Context) error {
	select {
	case <-l.closing:
		return errs.Closed()
	default:
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return l.Err()
}

func (d directory) removeShrunkBolt() error {
	if !d.has(shrunkBoltName) {
		return nil
	}
	return d.remove(shrunkBoltName)
}

// repack replaces the bbolt file with a copy that has no free pages.
func (l *Log) repack(ctx context.Context) (err error) {
	if err := l.dir.createMarker(shrunkBoltName); err != nil {
		return err
	}
	if err := l.dir.copyAccess(shrunkBoltName); err != nil {
		return err
	}
	old := l.bolt
	packed, err := old.StartCopy(l.dir.file(shrunkBoltName), l.id)
	if err != nil {
		return err
	}
	l.setBoltCopy(packed)
	defer func() {
		l.setBoltCopy(nil)
		err = errors.Join(err, packed.Close())
		if l.bolt != old {
			err = errors.Join(err, old.Close()) // with no lock held, as this frees its blocks
		}
	}()
	if err := l.catchUp(ctx, packed); err != nil {
		return err
	}

	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	if err := l.checkShrinkMayGoOn(ctx); err != nil {
		return err
	}
	if err := errors.Join(packed.Finish(), packed.Close()); err != nil {
		return err
	}
	return l.replaceBolt()
}

func (l *Log) setBoltCopy(c *boltfile.Copy) {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	l.boltCopy = c
}

// catchUp copies beside the checkpoints until little is left. If they outrun it, it
// gives up that race, and the rest is copied while they wait.
func (l *Log) catchUp(ctx context.Context, packed *boltfile.Copy) error {
	for steps := 2 * boltfile.CopySteps(l.dir.size()); steps > 0; steps-- {
		if err := l.checkShrinkMayGoOn(ctx); err != nil {
			return err
		}
		caughtUp, err := packed.Step()
		if caughtUp || err != nil {
			return err
		}
	}
	return nil
}

// replaceBolt puts the shrunk file in place. The caller holds checkpointMu.
func (l *Log) replaceBolt() error {
	l.boltMu.Lock()
	defer l.boltMu.Unlock()
	l.boltCopy = nil
	if l.dir.CloseToReplace {
		if err := l.bolt.Close(); err != nil {
			return l.fail(err)
		}
	}
	renameErr := l.dir.FileSystem.Rename(l.dir.file(shrunkBoltName), l.dir.file(boltName))
	if renameErr != nil && !l.dir.CloseToReplace {
		return renameErr
	}
	reopened, err := boltfile.Reopen(l.dir.file(boltName))
	if err != nil {
		return l.fail(err)
	}
	l.bolt = reopened
	// Until the rename is durable, the next checkpoint could be lost with it.
	if err := l.dir.sync(); err != nil {
		return l.fail(err)
	}
	return renameErr
}

// wipeJournal returns once neither file of the journal holds a frame from before the call.
func (l *Log) wipeJournal(ctx context.Context) error {
	l.journalMu.Lock()
	l.journal.StartWipe()
	l.journalMu.Unlock()
	for {
		if err := l.checkShrinkMayGoOn(ctx); err != nil {
			return err
		}
		state, _ := l.snapshot()
		if err := l.checkpointThrough(state.Seq); err != nil { // here, so that no append waits for it
			return err
		}
		wiped, err := l.rotateUnlessWiped()
		if wiped || err != nil {
			return err
		}
	}
}

func (l *Log) rotateUnlessWiped() (wiped bool, err error) {
	l.journalMu.Lock()
	defer l.journalMu.Unlock()
	if !l.journal.Wiped() {
		err = l.rotate()
	}
	return l.journal.Wiped(), err
}
