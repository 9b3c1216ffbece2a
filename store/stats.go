package store

import (
	"time"

	"github.com/logbook/logbook/rv"
)

// Stats are the figures of a DB. The counters start from zero at each Open.
type Stats struct {
	// Revision is the newest version.
	Revision rv.Version
	// Floor is the oldest version that can be listed exactly or watched from.
	Floor rv.Version

	// Objects is the number of live objects.
	Objects int64
	// LiveBytes is the size of their keys and encoded values.
	LiveBytes int64
	// HistoryBytes is the same for the replaced and deleted ones still kept.
	HistoryBytes int64
	// DecodedBytes is an estimate of the memory of the objects kept decoded.
	DecodedBytes int64
	// DiskBytes is the size of the files.
	DiskBytes int64

	// Watchers is the number of open watches.
	Watchers int64
	// Wakeups counts the times that a watch went to look for changes.
	Wakeups int64
	// RingMisses counts the times that they had to be read from history.
	RingMisses int64

	// Transactions counts the commits that changed something. A lone write is one.
	Transactions int64
	// Batches counts the groups in which they were committed, with one sync each.
	Batches int64
	// LargestBatch is the most transactions in one batch.
	LargestBatch int64
	// SyncTime is the total time spent making batches durable.
	SyncTime time.Duration

	// BackgroundFailures counts the failures of work that has no caller, such as
	// compaction, indexing, a recorder or a mirror. Each is also logged: see [WithLogger].
	BackgroundFailures int64
}

// Stats returns the current figures. It works on a closed DB too.
func (db *DB) Stats() Stats {
	s := db.store().Stats()
	return Stats{
		Revision:     rv.FromRevision(s.Head),
		Floor:        rv.FromRevision(s.Floor),
		Objects:      s.Objects,
		LiveBytes:    s.LiveBytes,
		HistoryBytes: s.HistoryBytes,
		DecodedBytes: s.DecodedBytes,
		DiskBytes:    s.DiskBytes,
		Watchers:     s.Watchers,
		Wakeups:      s.Wakeups,
		RingMisses:   s.RingMisses,
		Transactions: s.Transactions,
		Batches:      s.Groups,
		LargestBatch: s.LargestGroup,
		SyncTime:     s.SyncTime,

		BackgroundFailures: s.BackgroundFailures,
	}
}
