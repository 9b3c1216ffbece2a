package disk

import (
	"errors"
	"time"

	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/log/disk/boltfile"
)

const retryDelay = time.Second

// runInBackground is the only caller of the reporter for a failure. A user's logger may write
// to the database, so the goroutine that meets a failure cannot report it: that one
// holds checkpointMu or is committing, and may even be inside the logger.
func (l *Log) runInBackground() {
	l.checkpointUntilStopped()
	if err := l.Err(); err != nil {
		l.dir.Reporter.Error("the database refuses writes until it is reopened", err, "dir", l.dir.path)
	}
}

// checkpointUntilStopped retries a checkpoint that was rolled back. Any other error fails the log.
// It also takes back the reserve, once the volume has room for that again.
func (l *Log) checkpointUntilStopped() {
	var retry <-chan time.Time
	due, reserveShort := l.checkpointDue, l.reserveShort
	for {
		select {
		case <-l.closing:
			return
		case <-l.failed:
			return
		case <-reserveShort:
			reserveShort, retry = nil, time.After(retryDelay)
			continue
		case <-due:
		case <-retry:
			due, reserveShort = l.checkpointDue, l.reserveShort
			l.withCheckpointLock(l.restoreReserve)
		}
		if err := l.checkpointIfDue(); errors.Is(err, boltfile.ErrRolledBack) {
			l.dir.Reporter.Warn("a checkpoint failed and will be retried", err, "dir", l.dir.path)
			due, reserveShort, retry = nil, nil, time.After(retryDelay)
		}
	}
}

func (l *Log) checkpointIfDue() error {
	state, pending := l.snapshot()
	if r, _ := l.account(log.Demand{}); r.stalled == nil && pending.bytes < l.dir.CheckpointBytes {
		return nil
	}
	return l.checkpointThrough(state.Seq)
}
