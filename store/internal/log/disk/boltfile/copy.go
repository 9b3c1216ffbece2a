package boltfile

import (
	"bytes"
	"cmp"
	"sync"

	bolt "go.etcd.io/bbolt"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk/boltcheck"
)

// A step of a copy is small, because the syncs of a live journal queue behind it.
// But each step rewrites the last leaf, so it takes more than a few large values.
const (
	stepBytes    = 1 << 20
	maxStepBytes = 4 << 20
	minStepKeys  = 8
	maxStaleKeys = 256
)

// Copy packs the values of a file into a new one, while commits go on.
//
// It passes once through each bucket, in order of key. New records lie ahead of it.
// Any other key that a commit changes is noted as stale, and is copied again.
type Copy struct {
	from, to      *File
	records, meta bucketCopy
	mu            sync.Mutex // guards the stale keys of both
}

type bucketCopy struct {
	name  []byte
	next  []byte // the pass goes on from this key
	stale [][]byte
}

// StartCopy begins a copy into the empty file at path. id is that of f.
func (f *File) StartCopy(path string, id record.ID) (*Copy, error) {
	if err := create(path, id); err != nil {
		return nil, err
	}
	to, err := Reopen(path, ReadWrite)
	if err != nil {
		return nil, err
	}
	return &Copy{from: f, to: to, records: bucketCopy{name: recordsBucket}, meta: bucketCopy{name: metaBucket}}, nil
}

// Note takes the arguments of each [File.Commit] that succeeds after the first step has begun.
func (c *Copy) Note(groups []*record.Group, discard []int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, rev := range discard {
		c.records.stale = append(c.records.stale, revKey(rev))
	}
	noted := map[string]bool{}
	for _, g := range groups {
		for _, m := range g.Meta {
			if !noted[m.Key] {
				noted[m.Key] = true
				c.meta.stale = append(c.meta.stale, []byte(m.Key))
			}
		}
	}
}

// Step copies some more, and reports whether that was all there was when it began.
func (c *Copy) Step() (caughtUp bool, err error) {
	// The keys are taken before the snapshot, so that it has the changes that made them stale.
	staleRecords, allRecords := c.takeStale(&c.records)
	staleMeta, allMeta := c.takeStale(&c.meta)
	err = c.from.view(func(tx *bolt.Tx) error {
		records, recordsDone, recordsErr := c.read(tx, &c.records, staleRecords)
		meta, metaDone, metaErr := c.read(tx, &c.meta, staleMeta)
		caughtUp = allRecords && allMeta && recordsDone && metaDone
		if err := cmp.Or(recordsErr, metaErr); err != nil || len(records)+len(meta) == 0 {
			return err
		}
		return c.write(records, meta)
	})
	return caughtUp, err
}

func (c *Copy) takeStale(b *bucketCopy) (keys [][]byte, all bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := min(len(b.stale), maxStaleKeys)
	keys, b.stale = b.stale[:n], b.stale[n:]
	return keys, len(b.stale) == 0
}

// read returns the stale keys, with nil for a value that is gone, and then the next entries of the pass.
func (c *Copy) read(tx *bolt.Tx, b *bucketCopy, stale [][]byte) (entries []boltcheck.Entry, done bool, err error) {
	tree, err := c.from.readBucket(tx, b.name)
	if err != nil {
		return nil, false, err
	}
	for _, key := range stale {
		value, err := tree.Get(key)
		if err != nil {
			return nil, false, asDamage(c.from.path, err)
		}
		entries = append(entries, boltcheck.Entry{Key: key, Value: value})
	}
	done = true
	size, keys := 0, 0
	for entry, err := range tree.From(b.next) {
		if err != nil {
			return nil, false, asDamage(c.from.path, err)
		}
		if size >= maxStepBytes || size >= stepBytes && keys >= minStepKeys {
			done = false
			break
		}
		entries, size, keys = append(entries, entry), size+len(entry.Value), keys+1
	}
	if keys > 0 {
		b.next = append(bytes.Clone(entries[len(entries)-1].Key), 0)
	}
	for _, entry := range entries {
		if _, intact := verifyChecksum(entry.Value); entry.Value != nil && !intact {
			return nil, false, c.from.notIntact(entry.Key)
		}
	}
	return entries, done, nil
}

func (c *Copy) write(records, meta []boltcheck.Entry) error {
	return c.to.commit(func(w *writer, _ *checkpoint) error {
		if err := w.setAll(w.records, records); err != nil {
			return err
		}
		return w.setAll(w.meta, meta)
	})
}

// Finish copies what is left, and the checkpoint. It must not overlap a commit.
func (c *Copy) Finish() (err error) {
	for caughtUp := false; !caughtUp; {
		caughtUp, err = c.Step()
		if err != nil {
			return err
		}
	}
	if err := c.from.checkTotals(c.to.checkpoint.Totals); err != nil {
		return err
	}
	// bbolt falls back one commit if a meta page is bad, so the last two must both hold it all.
	for range 2 {
		err := c.to.commit(func(_ *writer, next *checkpoint) error {
			next.State = c.from.State()
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Close closes the new file. It may be called twice.
func (c *Copy) Close() error {
	return c.to.Close()
}

// CopySteps returns the most steps that one pass over a file of the given size takes.
func CopySteps(size int64) int64 {
	return size/stepBytes + 1
}
