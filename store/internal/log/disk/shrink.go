package disk

import (
	"context"
	"errors"
	"fmt"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/log"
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
	err := l.repack(ctx)
	if log.IsNoRoom(err) {
		err = l.shrinkWhenTight(ctx)
	} else if err == nil {
		err = l.wipeJournal(ctx)
	}
	l.withCheckpointLock(l.trimReserve)
	return l.dir.asStatus(err)
}

// shrinkWhenTight frees what it can in place, and then tries the copy again. Holes in
// place of the free pages do as well as the copy, but for the file's length.
func (l *Log) shrinkWhenTight(ctx context.Context) error {
	if err := l.wipeJournal(ctx); err != nil {
		return err
	}
	punchErr := l.punchDurably()
	if punchErr != nil && !errors.Is(punchErr, errors.ErrUnsupported) {
		return punchErr
	}
	err := l.repack(ctx)
	switch {
	case !log.IsNoRoom(err):
		return err
	case punchErr != nil:
		return errs.NoRoom(fmt.Errorf("there is no room to shrink %s: %w; make room on the volume, or delete objects and compact", l.dir.path, err))
	}
	l.dir.Reporter.Info("there is no room for a copy, so the database was shrunk in place, and its file keeps its length", "dir", l.dir.path, "cause", err)
	return nil
}

func (l *Log) punchDurably() error {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	defer l.trimReserve()
	if err := l.punchFreePages(); err != nil {
		return err
	}
	return l.commitToBolt(nil, nil) // for its sync, and so that the commit before the last is whole again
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
func (l *Log) repack(ctx context.Context) error {
	if err := l.checkRoomForCopy(); err != nil {
		return err
	}
	err := l.copyAndReplace(ctx)
	if volume.IsFull(err) && l.Err() == nil { // as some of the calls do not mark it
		err = &log.NoRoomError{Cause: err}
	}
	return errors.Join(err, l.dir.removeShrunkBolt())
}

// checkRoomForCopy keeps a copy that cannot succeed from filling the volume.
func (l *Log) checkRoomForCopy() error {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	_, inUse := l.inUse()
	_, n := l.account(log.Demand{})
	if free, needed := l.dir.freeBytes(), inUse+n.workspace; free >= 0 && free < needed {
		return &log.NoRoomError{Cause: fmt.Errorf("a copy of the data needs up to %d bytes, and the volume has %d free", needed, free)}
	}
	return nil
}

func (d directory) createShrunkBolt() error {
	if err := d.createMarker(shrunkBoltName); err != nil {
		return err
	}
	if err := d.copyAccess(shrunkBoltName); err != nil {
		return err
	}
	return d.FileSystem.Sync(d.file(shrunkBoltName))
}

func (l *Log) copyAndReplace(ctx context.Context) (err error) {
	if err := l.dir.createShrunkBolt(); err != nil {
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
	defer l.restoreReserve() // which forgets the old file's free pages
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
		l.boltMu.RLock()
		caughtUp, err := packed.Step()
		l.boltMu.RUnlock()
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
	reopened, err := boltfile.Reopen(l.dir.file(boltName), l.dir.boltMode())
	if err != nil {
		return l.fail(err)
	}
	reopened.Inherit(l.bolt)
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
		err = l.spendingReserve(func() error { return l.rotate(l.dir.journalFileBytes()) })
	}
	return l.journal.Wiped(), err
}
