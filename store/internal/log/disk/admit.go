package disk

import (
	"errors"

	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/log/disk/journal"
)

// Reserve secures a place in the journal for the next group, and the room that room.go asks for.
func (l *Log) Reserve(d log.Demand) error {
	l.journalMu.Lock()
	defer l.journalMu.Unlock()
	if err := l.Err(); err != nil {
		return err
	}
	l.promise(d)
	err := l.secure(d)
	if !log.IsNoRoom(err) {
		return err
	}
	err = l.secureWhenTight(d)
	if err != nil {
		l.promise(log.Demand{})
	}
	l.withCheckpointLock(l.trimReserve)
	return l.dir.asStatus(err)
}

func (l *Log) promise(d log.Demand) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.room.promised = d
}

func (l *Log) withCheckpointLock(do func()) {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	do()
}

// secure is the usual way, which mostly finds nothing to do.
func (l *Log) secure(d log.Demand) error {
	if err := l.secureCheckpoint(d); err != nil {
		return err
	}
	if err := l.rotateIfDue(); err != nil {
		return err
	}
	return l.growJournal(d, l.dir.journalStep())
}

// secureWhenTight first does what leaves the most room: a checkpoint replaces the
// estimate for the pending groups by what they take, and lets the journal be reused.
func (l *Log) secureWhenTight(d log.Demand) error {
	state, _ := l.snapshot()
	err := l.checkpointThrough(state.Seq)
	for err == nil && l.journal.LongerThan(l.dir.journalFileBytes()) {
		err = l.rotate(l.dir.journalFileBytes())
	}
	if err != nil && !log.IsNoRoom(err) {
		return err
	}
	err = l.secureExactly(d)
	var again bool
	l.withCheckpointLock(func() { again = l.reclaimFor(d, err) })
	if again {
		err = l.secureExactly(d)
	}
	return err
}

// secureExactly reuses the journal before it grows it, and then by no more than d needs.
func (l *Log) secureExactly(d log.Demand) error {
	if err := l.secureCheckpoint(d); err != nil {
		return err
	}
	fits := func() bool { return !l.journal.MustRotate() && l.journal.Growth(frameBytes(d), 0) == 0 }
	if fits() && !l.rotationDue() {
		return nil
	}
	if l.journal.MustRotate() || l.journal.UsedBytes() > 0 {
		err := l.spendingReserve(func() error { return l.rotate(l.dir.journalFileBytes()) })
		if err != nil && (!log.IsNoRoom(err) || l.rotationDue()) {
			return err
		}
	}
	if fits() {
		return nil
	}
	l.withCheckpointLock(func() { l.lowerReserve(d) })
	return l.growJournal(d, 0)
}

func frameBytes(d log.Demand) int64 {
	return journal.FrameBytes(d.Writes, d.Bytes)
}

// secureCheckpoint raises the reserve if d needs that.
func (l *Log) secureCheckpoint(d log.Demand) error {
	r, n := l.account(d)
	if r.stalled != nil && d.Priority != log.Essential {
		return r.stalled
	}
	if r.short(n) == 0 {
		return nil
	}
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	l.restoreReserve()
	r, n = l.account(d)
	if short := r.short(n); short > 0 {
		return &log.NoRoomError{Cause: r.reserveErr, Short: short}
	}
	return nil
}

func (l *Log) growJournal(d log.Demand, step int64) error {
	growth := l.journal.Growth(frameBytes(d), step)
	if growth == 0 {
		return nil
	}
	if l.dir.FileSizeLimit > 0 && d.Priority != log.Essential {
		l.checkpointMu.Lock() // or a checkpoint could take the same allowance
		defer l.checkpointMu.Unlock()
		if short := growth - l.dir.allowance(); short > 0 {
			return &log.NoRoomError{Cause: errFileSizeLimit, Short: short}
		}
	}
	err := l.journal.MakeRoom(frameBytes(d), step)
	if noRoom, ok := errors.AsType[*log.NoRoomError](err); ok {
		return &log.NoRoomError{Cause: noRoom.Cause, Short: growth}
	}
	return l.failUnlessNoRoom(err)
}

// spendingReserve calls write, which must not hold checkpointMu, and if that finds no room, again with the reserve's.
// A file system that copies on write needs room even to overwrite.
func (l *Log) spendingReserve(write func() error) error {
	err := write()
	if !log.IsNoRoom(err) {
		return err
	}
	l.withCheckpointLock(func() { l.lowerReserve(log.Demand{Priority: log.Essential}) })
	defer l.withCheckpointLock(l.restoreReserve)
	return write()
}

// HasRoom estimates whether Reserve would succeed. It asks for room for the frame
// too, as it cannot look at the journal without waiting for a sync.
func (l *Log) HasRoom(d log.Demand) bool {
	r, n := l.account(d)
	n.growth += frameBytes(d)
	short, free := r.short(n), l.dir.freeBytes()
	return r.stalled == nil && (short == 0 || short <= min(free, l.dir.allowance()))
}
