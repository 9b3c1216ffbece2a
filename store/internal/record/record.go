// Package record defines what the commit log holds, and its bytes on disk.
// docs/format.md is the specification.
package record

import "sync/atomic"

// Format is the version of the on-disk format that this release writes.
const Format uint32 = 1

// FirstRev is the head and the floor of an empty store.
const FirstRev int64 = 1

// Record is one change of one key. Once committed it is never altered, so it
// is shared freely.
type Record struct {
	Rev     int64
	PrevRev int64 // the version that this one replaces; 0 for a creation
	Time    int64 // of the commit, in Unix microseconds
	Expiry  int64 // in Unix microseconds; 0 for never
	Key     string
	Value   []byte
	Deleted bool

	// Memo is no part of the change. The object layer keeps a shortcut to its decoded object here.
	Memo atomic.Value
}

// Size is what r counts for against limits.
func (r *Record) Size() int {
	return len(r.Key) + len(r.Value)
}

// Revision returns r.Rev, or 0 if r is nil, which stands for an absent key.
func (r *Record) Revision() int64 {
	if r == nil {
		return 0
	}
	return r.Rev
}

// Meta is a metadata entry: a value with no revision, history or watch event.
type Meta struct {
	Key    string
	Value  []byte // empty to remove the entry
	Expiry int64  // in Unix microseconds; 0 for never
}

// Size is what m counts for against limits.
func (m Meta) Size() int {
	return len(m.Key) + len(m.Value)
}

// State is where a log stands.
type State struct {
	Seq   uint64 // the number of groups ever appended
	Head  int64  // the newest revision
	Floor int64  // the oldest revision that can be read or watched from
}

// EmptyState is the state of a new log.
func EmptyState() State {
	return State{Head: FirstRev, Floor: FirstRev}
}

// Group is the unit of appending: whole transactions that became durable
// together, and the state that they led to.
type Group struct {
	State
	Records []*Record
	Meta    []Meta
}

// Visitor receives the contents of a log: records in order of revision, and
// metadata entries with later values after earlier ones.
type Visitor struct {
	Record func(*Record)
	Meta   func(Meta)
}

// Visit passes the contents of g to the visitor.
func (g *Group) Visit(visit Visitor) {
	for _, r := range g.Records {
		visit.Record(r)
	}
	for _, m := range g.Meta {
		visit.Meta(m)
	}
}

// Span asks for a stretch of history: the records in (After, Through] whose
// keys have the prefix.
type Span struct {
	After, Through int64
	Prefix         string
}

// PageBytes is the size at which one read of a log stops, so that a reader who
// stalls holds little.
const PageBytes = 1 << 20

// Page collects the answer to a Span, which may stop short of its end.
type Page struct {
	Records []*Record
	// Through is the revision up to which Records is complete.
	Through int64

	visited, bytes int
}

// Add takes the record at rev, or nil if that one is not wanted, and reports
// whether the page has room for more.
func (p *Page) Add(rev int64, r *Record) bool {
	const maxVisited, maxRecords = 4096, 256
	p.Through = rev
	p.visited++
	if r != nil {
		p.Records = append(p.Records, r)
		p.bytes += r.Size()
	}
	return p.visited < maxVisited && len(p.Records) < maxRecords && p.bytes < PageBytes
}

// ID tells the files of one database from those of another.
type ID [16]byte
