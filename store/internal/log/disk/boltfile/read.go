package boltfile

import (
	"bytes"

	bolt "go.etcd.io/bbolt"

	"github.com/logbook/logbook/store/internal/base/record"
)

// Load visits everything in the file, and checks it against the checkpoint.
// If it fails, what it visited must be thrown away.
func (f *File) Load(visit record.Visitor) error {
	return f.view(func(tx *bolt.Tx) error {
		var found totals
		if err := f.loadRecords(tx, visit.Record, &found); err != nil {
			return err
		}
		if err := f.loadMeta(tx, visit.Meta, &found); err != nil {
			return err
		}
		return f.checkTotals(found)
	})
}

func (f *File) checkTotals(found totals) error {
	if want := f.checkpoint.Totals; found != want {
		return f.damaged("it has %d values with digest %x, and its checkpoint says %d with digest %x",
			found.Count, found.Digest, want.Count, want.Digest)
	}
	return nil
}

func (f *File) loadRecords(tx *bolt.Tx, visit func(*record.Record), found *totals) error {
	bucket, err := f.readBucket(tx, recordsBucket)
	if err != nil {
		return err
	}
	var last int64
	for entry, err := range bucket.From(nil) {
		if err != nil {
			return asDamage(f.path, err)
		}
		r, err := f.decodeRecord(entry.Key, entry.Value)
		if err != nil {
			return err
		}
		if r.Rev <= last || r.Rev > f.checkpoint.State.Head {
			return f.damaged("revision %d is out of place", r.Rev)
		}
		last = r.Rev
		found.add(entry.Value)
		f.largest.Add(r.Size())
		visit(r)
	}
	return nil
}

func (f *File) loadMeta(tx *bolt.Tx, visit func(record.Meta), found *totals) error {
	bucket, err := f.readBucket(tx, metaBucket)
	if err != nil {
		return err
	}
	var last string
	for entry, err := range bucket.From(nil) {
		if err != nil {
			return asDamage(f.path, err)
		}
		content, intact := verifyChecksum(entry.Value)
		m, err := record.DecodeMeta(content)
		if !intact || err != nil || m.Key != string(entry.Key) || m.Key <= last {
			return f.damaged("the metadata entry %.64q is not intact", entry.Key)
		}
		last = m.Key
		found.add(entry.Value)
		f.largest.Add(m.Size())
		f.metaBytes += int64(len(entry.Key) + len(entry.Value))
		visit(m)
	}
	return nil
}

func (f *File) decodeRecord(key, stored []byte) (*record.Record, error) {
	if content, intact := verifyChecksum(stored); intact {
		if r, err := record.Decode(content); err == nil && bytes.Equal(key, revKey(r.Rev)) {
			return r, nil
		}
	}
	return nil, f.notIntact(key)
}

func (f *File) notIntact(key []byte) error {
	return f.damaged("the record with key %.8x is not intact", key)
}

// Read sets each nil records[i] to the record at revs[i]. It stops at one that
// is missing, and once it has read [record.PageBytes].
func (f *File) Read(revs []int64, records []*record.Record) error {
	return f.view(func(tx *bolt.Tx) error {
		bucket, err := f.readBucket(tx, recordsBucket)
		if err != nil {
			return err
		}
		for i, room := 0, record.PageBytes; i < len(revs) && room > 0; i++ {
			if records[i] != nil {
				continue
			}
			key := revKey(revs[i])
			stored, err := bucket.Get(key)
			if err != nil || stored == nil {
				return asDamage(f.path, err)
			}
			records[i], err = f.decodeRecord(key, stored)
			if err != nil {
				return err
			}
			room -= len(stored)
		}
		return nil
	})
}

// CountWithin returns how many of the records at revs, from the first on, take about so many bytes.
// It is at least one. Damage makes it all of them, for the commit that comes next to report.
func (f *File) CountWithin(revs []int64, bytes int) (n int) {
	err := f.view(func(tx *bolt.Tx) error {
		bucket, err := f.readBucket(tx, recordsBucket)
		for ; err == nil && n < len(revs) && bytes > 0; n++ {
			var stored []byte
			stored, err = bucket.Get(revKey(revs[n]))
			bytes -= len(stored)
		}
		return err
	})
	if err != nil {
		return len(revs)
	}
	return n
}

// History returns the first page of span. It stops at a revision that is missing.
func (f *File) History(span record.Span) (record.Page, error) {
	page := record.Page{Through: span.After}
	err := f.view(func(tx *bolt.Tx) error {
		bucket, err := f.readBucket(tx, recordsBucket)
		if err != nil {
			return err
		}
		rev := span.After + 1
		for entry, err := range bucket.From(revKey(rev)) {
			if err != nil || !bytes.Equal(entry.Key, revKey(rev)) {
				return asDamage(f.path, err)
			}
			r, err := f.decodeIfWanted(entry.Key, entry.Value, span.Prefix)
			if err != nil || !page.Add(rev, r) || rev == span.Through {
				return err
			}
			rev++
		}
		return nil
	})
	return page, err
}

// decodeIfWanted returns nil for a record outside the prefix. It verifies that
// record too, as damage may have changed its key.
func (f *File) decodeIfWanted(key, stored []byte, prefix string) (*record.Record, error) {
	if record.HasPrefix(stored, prefix) {
		return f.decodeRecord(key, stored)
	}
	if _, intact := verifyChecksum(stored); !intact {
		return nil, f.notIntact(key)
	}
	return nil, nil
}
