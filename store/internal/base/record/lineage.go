package record

import "iter"

// The versions of the format. A database is of format 1 until it has the metadata entry LineageKey.
const (
	Format1 uint32 = 1
	Format2 uint32 = 2 // records may have a lineage
)

// LineageKey is the metadata entry from whose commit on the records of a database keep their lineage.
const LineageKey = "lineage"

// MaxLineageBytes is the most that a lineage adds to an encoded record.
const MaxLineageBytes = 28

// Lineage is what etcd's protocol tells of a key, beyond its value and revision.
type Lineage struct {
	CreateRev int64
	Version   int64 // the number of puts since the creation, which counts as one
	Lease     int64 // the ID of the lease that set the expiry; 0 for none
}

// LineageOrImplied returns the lineage of r, which is no deletion. If r has none, it returns the
// shortest that fits: exact for a creation, and for an update as if the version before were the first.
func (r *Record) LineageOrImplied() Lineage {
	switch {
	case r.Lineage != nil:
		return *r.Lineage
	case r.PrevRev == 0:
		return Lineage{CreateRev: r.Rev, Version: 1}
	}
	return Lineage{CreateRev: r.PrevRev, Version: 2}
}

// Follow gives r the lineage that comes after prev, which is nil for a creation.
func (r *Record) Follow(prev *Record, lease int64) {
	switch {
	case prev != nil:
		before := prev.LineageOrImplied()
		r.Lineage = &Lineage{CreateRev: before.CreateRev, Version: before.Version + 1, Lease: lease}
	case lease != 0: // any other creation implies its own
		r.Lineage = &Lineage{CreateRev: r.Rev, Version: 1, Lease: lease}
	}
}

// FormatOf returns the oldest format of a database that has the entries.
func FormatOf(entries iter.Seq[Meta]) uint32 {
	for m := range entries {
		if m.Key == LineageKey {
			return Format2
		}
	}
	return Format1
}
