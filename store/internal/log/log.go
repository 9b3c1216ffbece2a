// Package log defines the commit log, which is all that differs between a
// database in memory, on disk and on etcd. It also has the log in memory.
package log

import (
	"github.com/logbook/logbook/store/internal/base/record"
)

// Log is where an engine keeps its records.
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
	// Discard removes records at or below the floor. Some may be gone already. If it
	// fails it may have removed some, but none without those before it in revs.
	Discard(revs []int64) error
	// Err returns why the log refuses to append, or nil.
	Err() error
	DiskBytes() int64
	Close() error
}
