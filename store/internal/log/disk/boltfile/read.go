package boltfile

import (
	"bytes"

	bolt "go.etcd.io/bbolt"

	"github.com/logbook/logbook/store/internal/base/record"
)

// Load visits everything in the file, and checks it against the checkpoint.
// If it fails, what it visited must be thrown away.
func (a *Archive) Load(visit record.Visitor) error {
	return a.view(func(tx *bolt.Tx) error {
		var found tally
		if err := a.loadRecords(tx, visit.Record, &found); err != nil {
			return err
		}
		if err := a.loadMeta(tx, visit.Meta, &found); err != nil {
			return err
		}
		if want := a.checkpoint.Tally; found != want {
			return a.damaged("it has %d values with digest %x, and its checkpoint says %d with digest %x",
				found.Count, found.Digest, want.Count, want.Digest)
		}
		return nil
	})
}

func (a *Archive) loadRecords(tx *bolt.Tx, visit func(*record.Record), found *tally) error {
	var last int64
	return tx.Bucket(recordsBucket).ForEach(func(key, sealed []byte) error {
		r, err := a.decodeRecord(key, sealed)
		if err != nil {
			return err
		}
		if r.Rev <= last || r.Rev > a.checkpoint.State.Head {
			return a.damaged("revision %d is out of place", r.Rev)
		}
		last = r.Rev
		found.add(sealed)
		visit(r)
		return nil
	})
}

func (a *Archive) loadMeta(tx *bolt.Tx, visit func(record.Meta), found *tally) error {
	var last string
	return tx.Bucket(metaBucket).ForEach(func(key, sealed []byte) error {
		content, intact := unseal(sealed)
		m, err := record.DecodeMeta(content)
		if !intact || err != nil || m.Key != string(key) || m.Key <= last {
			return a.damaged("the metadata entry %.64q is not intact", key)
		}
		last = m.Key
		found.add(sealed)
		visit(m)
		return nil
	})
}

func (a *Archive) decodeRecord(key, sealed []byte) (*record.Record, error) {
	if content, intact := unseal(sealed); intact {
		if r, err := record.Decode(content); err == nil && bytes.Equal(key, revKey(r.Rev)) {
			return r, nil
		}
	}
	return nil, a.notIntact(key)
}

func (a *Archive) notIntact(key []byte) error {
	return a.damaged("the record with key %.8x is not intact", key)
}

// Read sets each nil records[i] to the record at revs[i]. It stops at one that
// is missing, and once it has read [record.PageBytes].
func (a *Archive) Read(revs []int64, records []*record.Record) error {
	return a.view(func(tx *bolt.Tx) (err error) {
		bucket := tx.Bucket(recordsBucket)
		for i, room := 0, record.PageBytes; i < len(revs) && room > 0 && err == nil; i++ {
			if records[i] != nil {
				continue
			}
			key := revKey(revs[i])
			sealed := bucket.Get(key)
			if sealed == nil {
				break
			}
			records[i], err = a.decodeRecord(key, sealed)
			room -= len(sealed)
		}
		return err
	})
}

// History returns the first page of span. It stops at a revision that is missing.
func (a *Archive) History(span record.Span) (record.Page, error) {
	page := record.Page{Through: span.After}
	err := a.view(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(recordsBucket).Cursor()
		key, sealed := cursor.Seek(revKey(span.After + 1))
		for rev := span.After + 1; rev <= span.Through && bytes.Equal(key, revKey(rev)); rev++ {
			r, err := a.decodeIfWanted(key, sealed, span.Prefix)
			if err != nil || !page.Add(rev, r) {
				return err
			}
			key, sealed = cursor.Next()
		}
		return nil
	})
	return page, err
}

// decodeIfWanted checks unwanted records too: damage may be why they seem so.
func (a *Archive) decodeIfWanted(key, sealed []byte, prefix string) (*record.Record, error) {
	if record.HasPrefix(sealed, prefix) {
		return a.decodeRecord(key, sealed)
	}
	if _, intact := unseal(sealed); !intact {
		return nil, a.notIntact(key)
	}
	return nil, nil
}
