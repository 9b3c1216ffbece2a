// Package record defines what the commit log holds, and its bytes on disk.
// docs/format.md is the specification.
package record

import "sync/atomic"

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
	Lineage *Lineage // nil unless the database keeps them, and the other fields do not imply it
	Deleted bool

	// These are no part of the change. The decode cache keeps here when the record
	// was last wanted and not found decoded, and the first of its entries.
	LastMiss atomic.Uint32
	Decoded  atomic.Value
}

// Size is what r counts for against limits.
func (r *Record) Size() int {
	if r.Lineage != nil {
		return len(r.Key) + len(r.Value) + MaxLineageBytes
	}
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
	Key   string
	Value []byte // empty to remove the entry
}

// Size is what m counts for against limits.
func (m Meta) Size() int {
	return len(m.Key) + len(m.Value)
}

// ID tells the files of one database from those of another.
type ID [16]byte
