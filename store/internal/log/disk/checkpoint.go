package disk

import (
	"errors"
	"slices"
	"time"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk/boltfile"
)

// runInBackground is the only caller of the reporter. A user's logger may write to
// the database, so the goroutine that meets a failure cannot report it: that one
// holds checkpointMu or is committing, and may even be inside the logger.
func (l *Log) runInBackground() {
	l.checkpointUntilStopped()
	if err := l.Err(); err != nil {
		l.dir.Reporter.Error("the database refuses writes until it is reopened", err, "dir", l.dir.path)
	}
}

// checkpointUntilStopped retries a checkpoint that was rolled back. Any other error fails the log.
func (l *Log) checkpointUntilStopped() {
	const retryDelay = time.Second
	var retry <-chan time.Time
	due := l.checkpointDue
	for {
		select {
		case <-l.closing:
			return
		case <-l.failed:
			return
		case <-due:
		case <-retry:
		}
		due, retry = l.checkpointDue, nil

		state, pending := l.snapshot()
		if pending.bytes < l.dir.CheckpointBytes {
			continue
		}
		if err := l.checkpointThrough(state.Seq); errors.Is(err, boltfile.ErrRolledBack) {
			l.dir.Reporter.Warn("a checkpoint failed and will be retried", err, "dir", l.dir.path)
			due, retry = nil, time.After(retryDelay)
		}
	}
}

// checkpointThrough returns once the bbolt file has the groups up to seq.
func (l *Log) checkpointThrough(seq uint64) error {
	for l.checkpointed.Load() < seq {
		if err := l.checkpointStep(seq); err != nil {
			return err
		}
	}
	return nil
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

// Discard removes the records at revs, all or none. They are at or below the floor.
func (l *Log) Discard(revs []int64) error {
	// The floor must reach the bbolt file first, or a reopened log would have gaps above it.
	if state, _ := l.snapshot(); l.checkpointedFloor() < state.Floor {
		if err := l.checkpointThrough(state.Seq); err != nil {
			return err
		}
	}
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	return l.commitToBolt(nil, revs)
}

func (l *Log) checkpointedFloor() int64 {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	return l.bolt.State().Floor
}

// commitToBolt moves the oldest pending groups into the bbolt file. The caller
// holds checkpointMu, unless the log is still being opened.
func (l *Log) commitToBolt(groups []*record.Group, discard []int64) error {
	if err := l.Err(); err != nil {
		return err
	}
	if err := l.bolt.Commit(groups, discard); errors.Is(err, boltfile.ErrRolledBack) {
		return err
	} else if err != nil {
		return l.fail(err)
	}
	if l.boltCopy != nil {
		l.boltCopy.Note(groups, discard)
	}

	records, bytes := 0, 0
	for _, g := range groups {
		records += len(g.Records)
		bytes += sizeOf(g)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = pending{
		groups:  slices.Clone(l.pending.groups[len(groups):]),
		records: slices.Clone(l.pending.records[records:]),
		bytes:   l.pending.bytes - bytes,
	}
	l.checkpointed.Store(l.bolt.State().Seq)
	return nil
}
