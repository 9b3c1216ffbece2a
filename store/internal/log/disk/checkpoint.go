package disk

import (
	"errors"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/log/disk/boltfile"
)

// checkpointThrough returns once the bbolt file has the groups up to seq.
func (l *Log) checkpointThrough(seq uint64) error {
	for l.checkpointed.Load() < seq {
		if err := l.checkpointStep(seq); err != nil {
			return err
		}
	}
	return nil
}

// checkpointUntilFormat2 is given a sequence by which the log has the entry that calls for that format.
func (l *Log) checkpointUntilFormat2(seq uint64) error {
	if l.checkpointedFormat() == record.Format2 {
		return nil
	}
	if err := l.checkpointThrough(seq); err != nil || l.checkpointedFormat() == record.Format2 {
		return err
	}
	// An earlier release has checkpointed that entry, and did not know what it means.
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	return l.commitToBolt(nil, nil)
}

func (l *Log) checkpointedFormat() uint32 {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	return l.bolt.Format()
}

// checkpointStep commits a bounded number of bytes, because the journal's syncs wait behind its sync.
func (l *Log) checkpointStep(seq uint64) error {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()

	if l.checkpointed.Load() >= seq {
		return nil
	}
	_, pending := l.snapshot()
	n := 0
	for room := 2 * l.dir.CheckpointBytes; room > 0 && n < len(pending.groups); n++ {
		room -= sizeOf(pending.groups[n])
	}
	return l.commitToBolt(pending.groups[:n], nil)
}

// Discard removes the records at revs, in their order. They are at or below the floor.
func (l *Log) Discard(revs []int64) error {
	// The floor must reach the bbolt file first, or a reopened log would have gaps above it.
	if state, _ := l.snapshot(); l.checkpointedFloor() < state.Floor {
		if err := l.checkpointThrough(state.Seq); err != nil {
			return l.dir.asStatus(err)
		}
	}
	for len(revs) > 0 {
		n, err := l.discardStep(revs)
		if err != nil {
			return l.dir.asStatus(err)
		}
		revs = revs[n:]
	}
	return nil
}

// discardStep removes a bounded number of bytes, as their neighbors are rewritten, and take room twice until the commit.
func (l *Log) discardStep(revs []int64) (n int, err error) {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	l.gatheredInVain = false
	n = l.bolt.CountWithin(revs, 2*l.dir.CheckpointBytes)
	return n, l.commitToBolt(nil, revs[:n])
}

func (l *Log) checkpointedFloor() int64 {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	return l.bolt.State().Floor
}

// commitToBolt moves the oldest pending groups into the bbolt file, or discards records.
// The caller holds checkpointMu, unless the log is still being opened.
//
// For lack of room it spends the reserve, and then goes on in halves, each of
// which can reuse the pages that the one before has freed.
func (l *Log) commitToBolt(groups []*record.Group, discard []int64) error {
	err := l.tryCommit(groups, discard, l.dir.boltLimit())
	if log.IsNoRoom(err) {
		l.lowerReserve(log.Demand{Priority: log.Essential})
		l.awaitReaders()
		err = l.tryCommit(groups, discard, l.dir.boltLimit())
	}
	if log.IsNoRoom(err) && len(groups)+len(discard) > 1 {
		g, d := len(groups)/2, len(discard)/2
		if err := l.commitToBolt(groups[:g], discard[:d]); err != nil {
			return err
		}
		return l.commitToBolt(groups[g:], discard[d:])
	}
	if log.IsNoRoom(err) {
		err = l.commitAtAnyCost(groups, discard, err)
	}
	if err != nil && !errors.Is(err, boltfile.ErrRolledBack) {
		return l.fail(err)
	}
	l.restoreReserve()
	if len(groups) > 0 {
		l.noteCheckpoint(groups, err)
	}
	return err
}

func (l *Log) tryCommit(groups []*record.Group, discard []int64, maxSize int64) error {
	if err := l.Err(); err != nil {
		return err
	}
	l.bolt.SetMaxSize(maxSize)
	err := l.bolt.Commit(groups, discard)
	if log.IsNoRoom(err) {
		_ = l.bolt.CutTail() // which only saves space, and which Windows refuses
	}
	if err == nil && l.boltCopy != nil {
		l.boltCopy.Note(groups, discard)
	}
	return err
}

// noteCheckpoint takes the outcome of a commit of the oldest pending groups.
func (l *Log) noteCheckpoint(groups []*record.Group, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if log.IsNoRoom(err) {
		l.room.stalled = err
		l.reserveShort.Raise()
	}
	if err != nil {
		return
	}
	l.room.stalled = nil
	l.pending = l.pending.without(groups)
	l.checkpointed.Store(l.bolt.State().Seq)
}
