// Package disk is the commit log in a local directory.
//
// A group is durable after one sync of the journal. It stays in memory until a
// background checkpoint has moved it into the bbolt file, and only then is its
// place in the journal reused.
//
// A full volume is no failure. The room for that checkpoint, and for deleting and
// compacting, is taken before a group is accepted: see room.go.
package disk

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/notify"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/log/disk/boltfile"
	"github.com/logbook/logbook/store/internal/log/disk/journal"
)

var _ log.FileLog = (*Log)(nil)

// Log is the log in one directory.
//
// The lock order is that of the fields. The reporter is called with no lock held.
type Log struct {
	dir     directory
	id      record.ID
	closers []func() error
	writing bool

	shrinking chan struct{} // a lock that a context can give up on; held during a shrink

	journalMu sync.Mutex
	journal   *journal.Journal
	isFormat2 bool // the bbolt file is known to say so; guarded by journalMu

	// checkpointMu is held to commit to the bbolt file or to change the reserve, and guards the two fields below.
	checkpointMu   sync.Mutex
	boltCopy       *boltfile.Copy // of the shrink under way
	gatheredInVain bool           // and nothing has been discarded since

	boltMu sync.RWMutex // shared by readers. A shrink holds it and checkpointMu to replace the file
	bolt   *boltfile.File

	mu      sync.Mutex // guards the four fields below
	state   record.State
	pending pending
	room    room
	failure error

	checkpointed  atomic.Uint64 // the bbolt file's sequence
	checkpointDue notify.Signal
	reserveShort  notify.Signal
	failed        notify.Signal
	background    sync.WaitGroup
	closing       chan struct{}
}

func (l *Log) snapshot() (record.State, pending) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state, l.pending
}

// Append returns once g is durable.
func (l *Log) Append(g *record.Group) error {
	l.journalMu.Lock()
	defer l.journalMu.Unlock()
	return l.dir.asStatus(l.spendingReserve(func() error { return l.append(g) }))
}

func (l *Log) append(g *record.Group) error {
	if err := l.Err(); err != nil {
		return err
	}
	if err := l.rotateIfDue(); err != nil {
		return err
	}
	if err := l.raiseFormatFor(g); err != nil {
		return err
	}
	if err := l.journal.Append(g); log.IsNoRoom(err) {
		return err
	} else if err != nil {
		_ = l.fail(err) // that error is for later appends: this one may have been stored
		return errs.UnknownOutcome(err)
	}
	l.addPending(g)
	return nil
}

// raiseFormatFor has the bbolt file say format 2 before the journal holds a record of that format, which an earlier
// release would take for damage. A checkpoint does it, as the entry that calls for lineages is in an earlier group.
func (l *Log) raiseFormatFor(g *record.Group) error {
	if l.isFormat2 || !slices.ContainsFunc(g.Records, func(r *record.Record) bool { return r.Lineage != nil }) {
		return nil
	}
	err := l.checkpointUntilFormat2(g.Seq - 1)
	l.isFormat2 = err == nil
	return err
}

func (l *Log) rotationDue() bool {
	return l.journal.MustRotate() || l.journal.UsedBytes() >= l.dir.SegmentBytes
}

func (l *Log) rotateIfDue() error {
	if !l.rotationDue() {
		return nil
	}
	const largeGroups = 8 << 20 // a file that they have stretched is kept, or it would grow again each time
	return l.rotate(l.dir.journalFileBytes() + largeGroups)
}

// rotate starts the journal's other file, cut to keep bytes. The caller holds journalMu.
func (l *Log) rotate(keep int64) error {
	// This waits only if the writers have outrun the background checkpoint.
	if err := l.checkpointThrough(l.journal.RotationNeeds()); log.IsNoRoom(err) {
		return err
	} else if err != nil {
		return errs.Unavailable(fmt.Errorf("the journal is full: %w", err))
	}
	state, _ := l.snapshot()
	return l.failUnlessNoRoom(l.journal.Rotate(state.Seq, keep))
}

func (l *Log) addPending(g *record.Group) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.state = g.State
	l.pending.add(g)
	l.room.promised = log.Demand{}
	eachSize(g, l.room.largest.Add)
	if l.pending.bytes >= l.dir.CheckpointBytes {
		l.checkpointDue.Raise()
	}
}

// Read returns the records at revs. It may stop early, but not before the first.
func (l *Log) Read(revs []int64) ([]*record.Record, error) {
	_, pending := l.snapshot()
	records := make([]*record.Record, len(revs))
	for i, rev := range revs {
		records[i] = pending.at(rev)
	}
	if slices.Contains(records, nil) {
		l.boltMu.RLock()
		defer l.boltMu.RUnlock()
		if err := l.bolt.Read(revs, records); err != nil {
			return nil, err
		}
	}
	switch unread := slices.Index(records, nil); {
	case unread == 0:
		return nil, l.missingRevision(revs[0])
	case unread > 0:
		return records[:unread], nil
	}
	return records, nil
}

// History returns the first page of span, which must not be empty.
func (l *Log) History(span record.Span) (page record.Page, err error) {
	_, pending := l.snapshot()
	if pending.at(span.After+1) == nil {
		l.boltMu.RLock()
		defer l.boltMu.RUnlock()
		page, err = l.bolt.History(span)
		if err == nil && page.Through == span.After {
			err = l.missingRevision(span.After + 1)
		}
		return page, err
	}
	for rev := span.After + 1; rev <= span.Through; rev++ {
		r := pending.at(rev)
		if !strings.HasPrefix(r.Key, span.Prefix) {
			r = nil
		}
		if !page.Add(rev, r) {
			break
		}
	}
	return page, nil
}

func (l *Log) missingRevision(rev int64) error {
	return errs.Damaged(l.dir.file(boltName), "revision %d is missing", rev)
}

// Err returns why the log refuses to append, or nil.
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}

func (l *Log) failUnlessNoRoom(err error) error {
	if err == nil || log.IsNoRoom(err) {
		return err
	}
	return l.fail(err)
}

// fail stops all writing. A sync that has failed once may report success the
// next time, though the kernel has dropped the data.
func (l *Log) fail(cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure == nil {
		l.failure = errs.Unavailable(fmt.Errorf("writes are refused until the database is reopened: %w", cause))
		l.failed.Raise()
	}
	return l.failure
}
