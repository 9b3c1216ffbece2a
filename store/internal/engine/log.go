package engine

import (
	"fmt"
	"strings"
	"sync"

	"github.com/logbook/logbook/store/internal/record"
)

// Log is where an engine keeps its records. Memory and disk differ only here.
//
// A record that has been discarded reads as an error; the engine then finds
// that the floor has passed it, and reports that instead.
type Log interface {
	// Load visits the log's contents, once, before any other call but Close.
	Load(record.Visitor) (record.State, error)
	// Append returns once the group is durable. Calls do not overlap.
	Append(*record.Group) error
	// Read returns the records at the revisions. It may stop after the first.
	Read(revs []int64) ([]*record.Record, error)
	// History returns the first page of a span that is not empty.
	History(record.Span) (record.Page, error)
	// Discard removes records at or below the floor, all or none. Some may be gone already.
	Discard(revs []int64) error
	// Err returns why the log refuses to append, or nil.
	Err() error
	DiskBytes() int64
	Close() error
}

// NewMemoryLog returns an empty log that lasts as long as the process.
func NewMemoryLog() Log {
	return &memoryLog{records: map[int64]*record.Record{}}
}

type memoryLog struct {
	mu      sync.RWMutex
	records map[int64]*record.Record
}

func (l *memoryLog) Load(record.Visitor) (record.State, error) { return record.EmptyState(), nil }
func (l *memoryLog) Err() error                                { return nil }
func (l *memoryLog) DiskBytes() int64                          { return 0 }
func (l *memoryLog) Close() error                              { return nil }

func (l *memoryLog) Append(g *record.Group) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range g.Records {
		l.records[r.Rev] = r
	}
	return nil
}

func (l *memoryLog) Read(revs []int64) ([]*record.Record, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	records := make([]*record.Record, len(revs))
	for i, rev := range revs {
		if records[i] = l.records[rev]; records[i] == nil {
			return nil, discarded(rev)
		}
	}
	return records, nil
}

func (l *memoryLog) History(span record.Span) (page record.Page, err error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for rev := span.After + 1; rev <= span.Through; rev++ {
		r := l.records[rev]
		if r == nil {
			return page, discarded(rev)
		}
		if !strings.HasPrefix(r.Key, span.Prefix) {
			r = nil
		}
		if !page.Add(rev, r) {
			break
		}
	}
	return page, nil
}

func (l *memoryLog) Discard(revs []int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, rev := range revs {
		delete(l.records, rev)
	}
	return nil
}

func discarded(rev int64) error {
	return fmt.Errorf("revision %d has been discarded", rev)
}
