package keyindex

import (
	"iter"
	"strings"

	"github.com/logbook/logbook/store/internal/base/ordered"
	"github.com/logbook/logbook/store/internal/base/record"
)

// Metadata is the current metadata entries.
type Metadata struct {
	entries ordered.Set[record.Meta]
	bytes   int64
}

// NewMetadata returns an empty set of entries.
func NewMetadata() *Metadata {
	return &Metadata{
		entries: ordered.NewSet(func(a, b record.Meta) bool { return a.Key < b.Key }),
	}
}

// Apply stores m, or removes its key if it has no value.
func (x *Metadata) Apply(m record.Meta) {
	old, existed := x.entries.Delete(m)
	if existed {
		x.bytes -= int64(old.Size())
	}
	if len(m.Value) == 0 {
		return
	}
	x.entries.Put(m)
	x.bytes += int64(m.Size())
}

// Get returns the entry at key. An absent one has only its key.
func (x *Metadata) Get(key string) record.Meta {
	m, _ := x.entries.Get(record.Meta{Key: key})
	m.Key = key
	return m
}

// Entries yields, in key order, the entries from start on whose keys have the prefix.
func (x *Metadata) Entries(prefix, start string) iter.Seq[record.Meta] {
	return func(yield func(record.Meta) bool) {
		for m := range x.entries.From(record.Meta{Key: max(prefix, start)}) {
			if !strings.HasPrefix(m.Key, prefix) || !yield(m) {
				return
			}
		}
	}
}

// Snapshot returns the entries as they are now, in key order, to be read with no
// lock. It counts as a write.
func (x *Metadata) Snapshot() iter.Seq[record.Meta] {
	return x.entries.Clone().All()
}

// Len returns the number of entries.
func (x *Metadata) Len() int {
	return x.entries.Len()
}

// Bytes returns the size of all entries.
func (x *Metadata) Bytes() int64 {
	return x.bytes
}
