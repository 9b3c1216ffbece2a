package boltfile

import (
	"errors"
	"io/fs"
	"runtime/debug"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/log/disk/boltcheck"
)

// The file can be damaged while it is open. DB.View and DB.Update would then
// panic with locks held, and all later calls would hang, so neither is used.

func (a *Archive) view(read func(*bolt.Tx) error) error {
	return a.guard(func() error {
		tx, err := a.begin(false)
		if err != nil {
			return err
		}
		defer a.end(tx)
		return read(tx)
	})
}

func (a *Archive) update(write func(*bolt.Tx) error) error {
	return a.guard(func() error {
		tx, err := a.begin(true)
		if err != nil {
			return err
		}
		defer a.end(tx)

		// Each growth costs a sync, and a small database should stay small.
		a.db.AllocSize = int(min(max(tx.Size()/8, 64<<10), 16<<20))
		if err := write(tx); err != nil {
			return err
		}
		id := int64(tx.ID())
		if err := tx.Commit(); err != nil {
			return err
		}
		a.lastCommit.Store(id)
		return nil
	})
}

func (a *Archive) begin(writable bool) (*bolt.Tx, error) {
	if a.wedged.Load() {
		return nil, a.damaged("a commit could be neither finished nor undone")
	}
	oldest := a.lastCommit.Load()
	if writable {
		oldest++
	}
	var tx *bolt.Tx
	err := asDamage(a.path, boltcheck.Meta(a.file, pageSize))
	if err == nil {
		tx, err = a.db.Begin(writable)
	}
	switch {
	case errors.Is(err, bolterrors.ErrDatabaseNotOpen), errors.Is(err, fs.ErrClosed):
		return nil, errs.Closed()
	case err == nil && int64(tx.ID()) < oldest: // bbolt fell back to a commit whose pages it counts as free
		a.end(tx)
		return nil, a.damaged("its newest meta page is no longer intact")
	}
	return tx, err
}

// end rolls tx back unless it has been committed.
func (a *Archive) end(tx *bolt.Tx) {
	stillLocked := tx.Writable()
	defer func() {
		if stillLocked {
			a.wedged.Store(true)
		}
	}()
	_ = tx.Rollback() // it fails only after a commit, but it can panic
	stillLocked = false
}

// guard reports a panic in use, or a fault in the mapped file, as damage.
func (a *Archive) guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = a.damaged("a page is unreadable: %v", cause)
		}
	}()
	return use()
}
