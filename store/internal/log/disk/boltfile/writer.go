package boltfile

import (
	"bytes"
	"cmp"
	"errors"
	"hash/crc32"

	bolt "go.etcd.io/bbolt"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk/boltcheck"
)

var errTookEffect = errors.New("a commit that failed in its last write took effect all the same")

// writer makes the changes of one commit, and keeps the totals in step with them.
type writer struct {
	file                 *File
	state, records, meta writableBucket
	totals               *totals
	metaGrowth           int64
	arena                []byte // bbolt keeps each value until the commit, so they share allocations
}

func (f *File) newWriter(tx *bolt.Tx, totals *totals) (*writer, error) {
	state, stateErr := f.writeBucket(tx, stateBucket)
	records, recordsErr := f.writeBucket(tx, recordsBucket)
	meta, metaErr := f.writeBucket(tx, metaBucket)
	if err := cmp.Or(stateErr, recordsErr, metaErr); err != nil {
		return nil, err
	}
	records.bolt.FillPercent = 1 // revisions only ever go at the end
	return &writer{file: f, state: state, records: records, meta: meta, totals: totals}, nil
}

func (w *writer) requireCheckpoint(want checkpoint) error {
	stored, err := w.state.get(checkpointKey)
	if err == nil && !bytes.Equal(stored, encodeFixed(want)) {
		return errTookEffect
	}
	return err
}

// raiseFormatIfNeeded makes an earlier release refuse a file that may come to hold records it cannot read.
func (w *writer) raiseFormatIfNeeded() (format uint32, _ error) {
	if entry, err := w.meta.get([]byte(record.LineageKey)); entry == nil {
		return record.Format1, err
	}
	return record.Format2, w.state.put(formatKey, encodeFixed(record.Format2))
}

func (w *writer) add(g *record.Group) error {
	for _, r := range g.Records {
		if err := w.put(w.records, revKey(r.Rev), r.Size(), r.AppendTo); err != nil {
			return err
		}
	}
	for _, m := range g.Meta {
		if err := w.setMeta(m); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) setMeta(m record.Meta) error {
	key := []byte(m.Key)
	old, err := w.meta.get(key)
	if err != nil {
		return err
	}
	if old != nil {
		w.metaGrowth -= int64(len(key) + len(old))
	}
	if len(m.Value) == 0 {
		return w.remove(w.meta, key)
	}
	if _, err := w.subtract(w.meta, key); err != nil {
		return err
	}
	w.metaGrowth += int64(len(key) + len(m.AppendTo(nil)) + crc32.Size)
	return w.put(w.meta, key, m.Size(), m.AppendTo)
}

func (w *writer) put(bucket writableBucket, key []byte, size int, appendTo func([]byte) []byte) error {
	const arenaSize, encodingOverhead = 64 << 10, 64
	if need := size + encodingOverhead; cap(w.arena)-len(w.arena) < need {
		w.arena = make([]byte, 0, max(need, arenaSize))
	}
	start := len(w.arena)
	w.arena = appendChecksum(appendTo(w.arena), start)
	w.totals.add(w.arena[start:])
	return bucket.put(key, w.arena[start:])
}

// setAll stores values as another file has them. A nil value removes its key.
func (w *writer) setAll(bucket writableBucket, entries []boltcheck.Entry) error {
	for _, e := range entries {
		if err := w.remove(bucket, e.Key); err != nil {
			return err
		}
		if e.Value == nil {
			continue
		}
		w.totals.add(e.Value)
		if err := bucket.put(e.Key, e.Value); err != nil {
			return err
		}
	}
	return nil
}

// rewrite stores the records at keys again, as they are.
func (w *writer) rewrite(keys [][]byte) error {
	for _, key := range keys {
		stored, err := w.records.get(key)
		if err != nil {
			return err
		}
		if _, intact := verifyChecksum(stored); !intact {
			return w.file.notIntact(key)
		}
		if err := w.records.put(key, bytes.Clone(stored)); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) remove(bucket writableBucket, key []byte) error {
	found, err := w.subtract(bucket, key)
	if !found {
		return err
	}
	return bucket.delete(key)
}

// subtract takes the value at key, if there is one, out of the totals.
func (w *writer) subtract(bucket writableBucket, key []byte) (found bool, err error) {
	stored, err := bucket.get(key)
	if err != nil || stored == nil {
		return false, err
	}
	if _, intact := verifyChecksum(stored); !intact {
		return false, w.file.notIntact(key)
	}
	w.totals.remove(stored)
	return true, nil
}
