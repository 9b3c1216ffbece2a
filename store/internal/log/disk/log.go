// Package disk is the commit log in a local directory.
//
// A group is durable after one sync of the journal. It stays in memory until a
// background checkpoint has moved it into the bbolt file, and only then is its
// place in the journal reused.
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
	"github.com/logbook/logbook/store/internal/log/disk/boltfile"
	"github.com/logbook/logbook/store/internal/log/disk/journal"
)

// Log implements log.FileLog.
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

	checkpointMu sync.Mutex     // held to commit to the bbolt file
	boltCopy     *boltfile.Copy // of the shrink under way; guarded by checkpointMu

	boltMu sync.RWMutex // shared by readers. A shrink holds it and checkpointMu to replace the file
	bolt   *boltfile.File

	mu      sync.Mutex // guards the three fields below
	state   record.State
	pending pending
	failure error

	checkpointed  atomic.Uint64 // the bbolt file's sequence
	checkpointDue notify.Signal
	failed        notify.Signal
	background    sync.WaitGroup
	closing       chan struct{}
}

// pending is what the journal has and the bbolt file lacks. Its slices are only
// appended to or replaced, so a copy can be read with no lock.
type pending struct {
	groups  []*record.Group
	records []*record.Record // consecutive revisions
	bytes   int
}

func (p pending) at(rev int64) *record.Record {
	if len(p.records) == 0 || rev < p.records[0].Rev || rev > p.records[len(p.records)-1].Rev {
		return nil
	}
	return p.records[rev-p.records[0].Rev]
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
	if err := l.Err(); err != nil {
		return err
	}
	if l.journal.UsedBytes() >= l.dir.SegmentBytes {
		if err := l.rotate(); err != nil {
			return err
		}
	}
	if err := l.journal.Append(g); err != nil {
		_ = l.fail(err) // that error is for later appends: this one may have been stored
		return errs.UnknownOutcome(err)
	}
	l.addPending(g)
	return nil
}

// rotate starts the journal's other file. The caller holds journalMu.
func (l *Log) rotate() error {
	// This waits only if the writers have outrun the background checkpoint.
	if err := l.checkpointThrough(l.journal.SpareLastSeq()); err != nil {
		return errs.Unavailable(fmt.Errorf("the journal is full: %w", err))
	}
	state, _ := l.snapshot()
	if err := l.journal.Rotate(state.Seq); err != nil {
		return l.fail(err)
	}
	return nil
}

func (l *Log) addPending(g *record.Group) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.state = g.State
	l.pending.groups = append(l.pending.groups, g)
	l.pending.records = append(l.pending.records, g.Records...)
	l.pending.bytes += sizeOf(g)
	if l.pending.bytes >= l.dir.CheckpointBytes {
		l.checkpointDue.Raise()
	}
}

// sizeOf is about what g takes in the journal.
func sizeOf(g *record.Group) int {
	const overhead = 32
	size := overhead
	for _, r := range g.Records {
		size += overhead + r.Size()
	}
	for _, m := range g.Meta {
		size += overhead + m.Size()
	}
	return size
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

// DiskBytes returns the size of the files.
func (l *Log) DiskBytes() int64 {
	return l.dir.size()
}

// Err returns why the log refuses to append, or nil.
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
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
