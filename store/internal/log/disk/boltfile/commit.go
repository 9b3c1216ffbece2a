package boltfile

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/log/disk/volume"
)

// ErrRolledBack marks a failed commit that left the file as it was, so that it
// can be tried again. After any other failure the file must not be written.
// If the cause was a lack of room, the error is also a [log.NoRoomError].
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
	if _, err := f.osFile.WriteAt(metaPages, 0); volume.IsFull(err) {
		return &log.NoRoomError{Cause: err}
	} else if err != nil {
		return err
	}
	return f.db.Sync()
}

// Commit adds groups, which must follow the checkpoint, removes the records at
// the revisions in discard, and moves the checkpoint: all of it or none.
func (f *File) Commit(groups []*record.Group, discard []int64) error {
	return f.commit(func(w *writer, next *checkpoint) error {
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
		return nil
	})
}

// commit stores what change writes, with the checkpoint that it leaves.
func (f *File) commit(change func(w *writer, next *checkpoint) error) error {
	next, metaBytes, format := f.checkpoint, f.metaBytes, f.format
	err := f.update(func(tx *bolt.Tx) error {
		if int64(tx.ID()) != f.lastTxID.Load()+1 { // a commit that only moves leaves does not show in the checkpoint
			return errTookEffect
		}
		w, err := f.newWriter(tx, &next.Totals)
		if err != nil {
			return err
		}
		if err := w.requireCheckpoint(f.checkpoint); err != nil {
			return err
		}
		if err := change(w, &next); err != nil {
			return err
		}
		format, err = w.raiseFormatIfNeeded()
		if err != nil {
			return err
		}
		metaBytes += w.metaGrowth
		return w.state.put(checkpointKey, encodeFixed(next))
	})
	switch {
	case err == nil:
		f.checkpoint, f.metaBytes, f.format = next, metaBytes, format
		return nil
	case errors.Is(err, bolterrors.ErrMaxSizeReached), failedBeforeSync(err) && volume.SaysFull(err):
		return &log.NoRoomError{Cause: fmt.Errorf("%w: %s: %w", ErrRolledBack, f.path, err)}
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
