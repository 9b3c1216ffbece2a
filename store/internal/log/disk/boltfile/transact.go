package boltfile

import (
	"errors"
	"io/fs"
	"runtime/debug"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/invariant"
	"github.com/logbook/logbook/store/internal/log/disk/boltcheck"
)

// The file can be damaged while it is open. DB.View and DB.Update would then
// panic with locks held, and all later calls would hang, so neither is used.

func (f *File) view(read func(*bolt.Tx) error) error {
	return f.recoverAsDamage(func() error {
		tx, err := f.begin(false)
		if err != nil {
			return err
		}
		defer f.rollback(tx)
		return read(tx)
	})
}

func (f *File) update(write func(*bolt.Tx) error) error {
	return f.recoverAsDamage(func() error {
		tx, err := f.begin(true)
		if err != nil {
			return err
		}
		defer f.rollback(tx)

		if err := mapping(tx).CheckFreelistHeader(); err != nil {
			return asDamage(f.path, err)
		}
		f.planGrowth()
		if err := write(tx); err != nil {
			return err
		}
		id := int64(tx.ID())
		if err := tx.Commit(); err != nil {
			return err
		}
		f.lastTxID.Store(id)
		return f.view(func(tx *bolt.Tx) error {
			f.pageBytes = tx.Size()
			return nil
		})
	})
}

func (f *File) begin(writable bool) (*bolt.Tx, error) {
	if f.writeLockLeaked.Load() {
		return nil, f.damaged("a commit could be neither finished nor undone")
	}
	minTxID := f.lastTxID.Load()
	if writable {
		minTxID++
	}
	var tx *bolt.Tx
	err := asDamage(f.path, boltcheck.Meta(f.osFile, pageSize))
	if err == nil {
		tx, err = f.db.Begin(writable)
	}
	switch {
	case errors.Is(err, bolterrors.ErrDatabaseNotOpen), errors.Is(err, fs.ErrClosed):
		return nil, errs.Closed()
	case err == nil && int64(tx.ID()) < minTxID: // bbolt fell back to a commit whose pages it counts as free
		f.rollback(tx)
		return nil, f.damaged("its newest meta page is no longer intact")
	}
	return tx, err
}

// rollback does nothing if tx has been committed.
func (f *File) rollback(tx *bolt.Tx) {
	stillLocked := tx.Writable()
	defer func() {
		if stillLocked {
			f.writeLockLeaked.Store(true)
		}
	}()
	err := tx.Rollback() // which can panic
	invariant.True(err == nil || errors.Is(err, bolterrors.ErrTxClosed), "a rollback fails only if the transaction has ended")
	stillLocked = false
}

// recoverAsDamage reports a panic in use, or a fault in the mapped file, as damage.
func (f *File) recoverAsDamage(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = f.damaged("a page is unreadable: %v", cause)
		}
	}()
	return use()
}
