package keyindex

import (
	"iter"

	"github.com/logbook/logbook/store/internal/base/ordered"
	"github.com/logbook/logbook/store/internal/base/record"
)

// deadlines is the live records that have an expiry, soonest first.
type deadlines struct {
	sorted    ordered.Set[deadline]
	backdated map[int64]int64 // by revision, the deadlines that are earlier than their record says
}

type deadline struct {
	expiry, rev int64
	record      *record.Record
}

func (d deadline) before(other deadline) bool {
	return d.expiry < other.expiry || d.expiry == other.expiry && d.rev < other.rev
}

func newDeadlines() deadlines {
	return deadlines{sorted: ordered.NewSet(deadline.before), backdated: map[int64]int64{}}
}

func (ds deadlines) add(r *record.Record) {
	if r.Expiry != 0 {
		ds.sorted.Put(deadline{r.Expiry, r.Rev, r})
	}
}

func (ds deadlines) remove(r *record.Record) {
	if r.Expiry == 0 {
		return
	}
	expiry, isBackdated := ds.backdated[r.Rev]
	if !isBackdated {
		expiry = r.Expiry
	}
	ds.sorted.Delete(deadline{expiry: expiry, rev: r.Rev})
	delete(ds.backdated, r.Rev)
}

// backdate lets no record have more than its whole TTL left.
func (ds deadlines) backdate(now int64) {
	var moved []deadline
	for d := range ds.sorted.From(deadline{expiry: now}) {
		if latest := now + d.record.Expiry - d.record.Time; latest < d.expiry {
			moved = append(moved, deadline{latest, d.rev, d.record})
		}
	}
	for _, d := range moved {
		ds.remove(d.record)
		ds.sorted.Put(d)
		ds.backdated[d.rev] = d.expiry
	}
}

// Expiring yields the live records that have an expiry, soonest first, each with its deadline.
func (x *Index) Expiring() iter.Seq2[*record.Record, int64] {
	return func(yield func(*record.Record, int64) bool) {
		for d := range x.expiring.sorted.All() {
			if !yield(d.record, d.expiry) {
				return
			}
		}
	}
}

// Overdue yields the live records that have expired by now, soonest first. It counts
// as a write, as it undoes the backdating of records whose own date the clock has reached.
func (x *Index) Overdue(now int64) iter.Seq[*record.Record] {
	return func(yield func(*record.Record) bool) {
		var notYetDue []*record.Record
		for r, deadline := range x.Expiring() {
			if deadline > now {
				break
			}
			if r.Time <= now && now < r.Expiry {
				notYetDue = append(notYetDue, r)
			} else if !yield(r) {
				break
			}
		}
		for _, r := range notYetDue {
			x.expiring.remove(r)
			x.expiring.add(r)
		}
	}
}
