package log

import (
	"fmt"
	"strings"
	"sync"

	"github.com/logbook/logbook/store/internal/base/record"
)

// NewMemory returns an empty log that lasts as long as the process.
func NewMemory() *Memory {
	return &Memory{records: map[int64]*record.Record{}}
}

// Memory is a [Log] that keeps only records, as the engine has all else.
type Memory struct {
	mu      sync.RWMutex
	records map[int64]*record.Record
}

// Load finds the log empty.
func (l *Memory) Load(record.Visitor) (record.State, error) { return record.EmptyState(), nil }

// Err is always nil.
func (l *Memory) Err() error { return nil }

// DiskBytes is always 0.
func (l *Memory) DiskBytes() int64 { return 0 }

// Close does nothing.
func (l *Memory) Close() error { return nil }

// Append keeps the records of g.
func (l *Memory) Append(g *record.Group) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range g.Records {
		l.records[r.Rev] = r
	}
	return nil
}

// Read returns all the records at revs.
func (l *Memory) Read(revs []int64) ([]*record.Record, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	records := make([]*record.Record, len(revs))
	for i, rev := range revs {
		records[i] = l.records[rev]
		if records[i] == nil {
			return nil, discarded(rev)
		}
	}
	return records, nil
}

// History returns the first page of span.
func (l *Memory) History(span record.Span) (page record.Page, err error) {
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

// Discard removes the records at revs.
func (l *Memory) Discard(revs []int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, rev := range revs {
		delete(l.records, rev)
	}
	return nil
}

// Reset leaves the log with just the records of g.
func (l *Memory) Reset(g *record.Group) {
	records := make(map[int64]*record.Record, len(g.Records))
	for _, r := range g.Records {
		records[r.Rev] = r
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.records = records
}

func discarded(rev int64) error {
	return fmt.Errorf("revision %d has been discarded", rev)
}
