package boltfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	bolt "go.etcd.io/bbolt"

	"github.com/logbook/logbook/store/internal/base/record"
)

// ErrRolledBack marks a failed commit that left the file as it was, so that it
// can be tried again. After any other failure the file must not be written.
var ErrRolledBack = errors.New("the checkpoint was rolled back")

// MakeDurable makes the checkpoint that was read durable, and must come before the
// first commit. After a kill it may be in the page cache alone, and that commit
// would reuse pages of the checkpoint that the disk has. The meta pages are
// written again because a failed sync leaves them marked as clean.
func (f *File) MakeDurable() error {
	metaPages := make([]byte, 2*pageSize)
	if _, err := f.osFile.ReadAt(metaPages, 0); err != nil {
		return err
	}
	if _, err := f.osFile.WriteAt(metaPages, 0); err != nil {
		return err
	}
	return f.db.Sync()
}

// Commit adds groups, which must follow the checkpoint, removes the records at
// the revisions in discard, and moves the checkpoint: all of it or none.
func (f *File) Commit(groups []*record.Group, discard []int64) error {
	next := f.checkpoint
	err := f.update(func(tx *bolt.Tx) error {
		state := tx.Bucket(stateBucket)
		if !bytes.Equal(state.Get(checkpointKey), encodeFixed(f.checkpoint)) {
			return errors.New("a commit that failed in its last write took effect all the same")
		}
		w := writer{file: f, records: tx.Bucket(recordsBucket), meta: tx.Bucket(metaBucket), totals: &next.Totals}
		w.records.FillPercent = 1 // revisions only ever go at the end
		for _, g := range groups {
			if err := w.add(g); err != nil {
				return err
			}
			next.State = g.State
		}
		for _, rev := range discard {
			if err := w.remove(w.records, revKey(rev)); err != nil {
				return err
			}
		}
		return state.Put(checkpointKey, encodeFixed(next))
	})
	switch {
	case err == nil:
		f.checkpoint = next
		return nil
	case failedBeforeSync(err):
		return fmt.Errorf("%w: %s: %w", ErrRolledBack, f.path, err)
	}
	return fmt.Errorf("checkpoint to %s: %w", f.path, err)
}

// failedBeforeSync recognizes the two ways in which bbolt reports a full disk.
func failedBeforeSync(err error) bool {
	var pathError *fs.PathError
	return errors.As(err, &pathError) && pathError.Op == "write" || strings.Contains(err.Error(), "file resize error")
}

type writer struct {
	file          *File
	records, meta *bolt.Bucket
	totals        *totals
	arena         []byte // bbolt keeps each value until the commit, so they share allocations
}

func (w *writer) add(g *record.Group) error {
	for _, r := range g.Records {
		if err := w.put(w.records, revKey(r.Rev), r.Size(), r.AppendTo); err != nil {
			return err
		}
	}
	for _, m := range g.Meta {
		key := []byte(m.Key)
		if err := w.remove(w.meta, key); err != nil {
			return err
		}
		if len(m.Value) == 0 {
			continue
		}
		if err := w.put(w.meta, key, m.Size(), m.AppendTo); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) put(bucket *bolt.Bucket, key []byte, size int, appendTo func([]byte) []byte) error {
	const arenaSize, encodingOverhead = 64 << 10, 64
	if need := size + encodingOverhead; cap(w.arena)-len(w.arena) < need {
		w.arena = make([]byte, 0, max(need, arenaSize))
	}
	start := len(w.arena)
	w.arena = appendChecksum(appendTo(w.arena), start)
	w.totals.add(w.arena[start:])
	return bucket.Put(key, w.arena[start:])
}

func (w *writer) remove(bucket *bolt.Bucket, key []byte) error {
	stored := bucket.Get(key)
	if stored == nil {
		return nil
	}
	if _, intact := verifyChecksum(stored); !intact {
		return w.file.notIntact(key)
	}
	w.totals.remove(stored)
	return bucket.Delete(key)
}
