package decodecache

import (
	"github.com/logbook/logbook/store/internal/base/delta"
)

// encoding is an entry's object as some client wants it. If the client's format is the
// stored one, the two differ only in the version and the framing, so only that is kept.
type encoding struct {
	id    string
	delta delta.Delta
	next  *encoding
}

// maxEncodings is how many an entry keeps.
const maxEncodings = 4

// AppendEncoding appends to out the encoding that is kept under id, and reports whether there is one.
func (e *Entry) AppendEncoding(out []byte, id string) (_ []byte, found bool) {
	for kept := e.encodings.Load(); kept != nil; kept = kept.next {
		if kept.id == id {
			return kept.delta.AppendTo(out, e.record.Value), true
		}
	}
	return out, false
}

// KeepEncoding keeps data under id, if it is short or nearly the stored bytes, and there is room.
func (c *Cache) KeepEncoding(e *Entry, id string, data []byte) {
	const encodingBytes = 48
	d := delta.Of(e.record.Value, data)
	if d == nil {
		return
	}
	size := encodingBytes + int64(cap(d))

	c.mu.Lock()
	defer c.mu.Unlock()
	count := 0
	for kept := e.encodings.Load(); kept != nil; kept = kept.next {
		count++
		if kept.id == id || count == maxEncodings {
			return
		}
	}
	if e.isResident() && c.bytes()+size <= c.limit {
		e.encodings.Store(&encoding{id, d, e.encodings.Load()})
		e.size.Add(size)
		c.residents.bytes += size
	}
}
