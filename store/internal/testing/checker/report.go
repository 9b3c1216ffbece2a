package checker

// Report counts what a run has exercised.
type Report struct {
	Answered       int // calls with a definite answer
	Failed         int // calls that failed, and so must have had no effect
	Unknown        int // writes of unknown outcome
	UnknownApplied int // those of them that happened
	Changes        int
	Expiries       int
	Compactions    int
	Reopenings     int
	Snapshots      int // lists, and the initial events of watches
	Watches        int // each resumption counts
	Events         int
	Bookmarks      int
	TooOld         int // lists and watches that ended with a 410
}

// Add adds the counts of another run.
func (r *Report) Add(other Report) {
	r.Answered += other.Answered
	r.Failed += other.Failed
	r.Unknown += other.Unknown
	r.UnknownApplied += other.UnknownApplied
	r.Changes += other.Changes
	r.Expiries += other.Expiries
	r.Compactions += other.Compactions
	r.Reopenings += other.Reopenings
	r.Snapshots += other.Snapshots
	r.Watches += other.Watches
	r.Events += other.Events
	r.Bookmarks += other.Bookmarks
	r.TooOld += other.TooOld
}
