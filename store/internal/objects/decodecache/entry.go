package decodecache

import (
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/base/heapsize"
	"github.com/logbook/logbook/store/internal/base/record"
)

// Key names an entry, among those of one record.
type Key struct {
	Owner *Owner
	// ShownRev is the version that the object shows. It is not the record's in the event of a deletion.
	ShownRev int64
	// Wrapped says that the entry is the result of a watch's Wrap function.
	Wrapped bool
}

// entryID names an entry without its record, of which the log may hand out several copies.
type entryID struct {
	Key
	rev int64
}

// Entry is a decoded object.
type Entry struct {
	key       Key
	object    runtime.Object
	next      atomic.Pointer[Entry] // of the same record
	lastUsed  atomic.Uint32         // on the cache's clock
	position  int32                 // in the residents, or notResident; guarded by Cache.mu
	size      atomic.Int64          // changed only with Cache.mu held
	record    *record.Record
	encodings atomic.Pointer[encoding]
}

const (
	notResident = -1
	// entryBytes is the size of an Entry and of its place in a set.
	entryBytes = 88
)

func newEntry(r *record.Record, key Key, obj runtime.Object) *Entry {
	e := &Entry{key: key, object: obj, record: r, position: notResident}
	if key.Wrapped {
		e.size.Store(entryBytes + wrapperSize(r, key))
	} else {
		e.size.Store(entryBytes + max(heapsize.Of(obj), int64(len(r.Value))/2)) // the floor is for a type that hides its content
	}
	return e
}

// wrapperSize is a guess: a wrapper keeps its object alive, and is yet to be serialised, perhaps twice.
func wrapperSize(r *record.Record, key Key) int64 {
	key.Wrapped = false
	if inner := entryOf(r, key); inner != nil {
		return inner.size.Load() + 2*int64(len(r.Value))
	}
	return 8 * int64(len(r.Value))
}

// Object returns the object, which nobody may alter.
func (e *Entry) Object() runtime.Object {
	return e.object
}

// isPlain reports whether e is just what its record decodes to.
func (e *Entry) isPlain() bool {
	return !e.key.Wrapped && e.key.ShownRev == e.record.Rev
}

func (e *Entry) isResident() bool {
	return e.position != notResident
}

func (e *Entry) id() entryID {
	return entryID{e.key, e.record.Rev}
}

func firstEntry(r *record.Record) *Entry {
	e, _ := r.Decoded.Load().(*Entry)
	return e
}

func entryOf(r *record.Record, key Key) *Entry {
	e := firstEntry(r)
	for e != nil && e.key != key {
		e = e.next.Load()
	}
	return e
}

func (e *Entry) attach() {
	e.next.Store(firstEntry(e.record))
	e.record.Decoded.Store(e)
}

// detach leaves e.next as it is, for a reader who is at e.
func (e *Entry) detach() {
	before := firstEntry(e.record)
	if before == e {
		e.record.Decoded.Store(e.next.Load())
		return
	}
	for before.next.Load() != e {
		before = before.next.Load()
	}
	before.next.Store(e.next.Load())
}
