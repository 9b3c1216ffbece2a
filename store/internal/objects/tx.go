package objects

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/base/invariant"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// Transact runs fn and commits what it staged, retrying on conflict.
func (s *Store) Transact(ctx context.Context, fn func(*Tx) error) error {
	if err := s.engine.CatchUp(ctx); err != nil {
		return err
	}
	writer := &contender{contention: &s.contention}
	defer writer.leave()
	for {
		if err := s.tasks.CheckOpen(ctx); err != nil {
			return err
		}
		tx := &Tx{ctx: ctx, store: s, contender: writer, rev: s.engine.State().Head, keys: map[string]*txKey{}, meta: map[string]*mvcc.MetaOp{}}
		conflict, err := tx.run(fn)
		if !conflict {
			return err
		}
		if key, found := tx.changedKey(); found {
			if err := writer.noteConflict(ctx, key); err != nil {
				return err
			}
		}
	}
}

func (tx *Tx) run(fn func(*Tx) error) (conflict bool, err error) {
	err = fn(tx)
	tx.ended = true
	switch {
	case tx.snapshotLost:
		return true, nil
	case err != nil && len(tx.meta) > 0:
		// Metadata has no snapshot, so fn may have failed on a mix of two states.
		_, unchanged := tx.store.engine.PreconditionsMet(tx.txn())
		return !unchanged, err
	case err != nil:
		return false, err
	}
	err = tx.commit()
	return errors.Is(err, mvcc.ErrConflict), err
}

// changedKey returns a key that has changed since tx read it: the least, so that rivals choose the same.
func (tx *Tx) changedKey() (key string, found bool) {
	for _, op := range tx.txn().Ops {
		if (!found || op.Key < key) && !tx.store.engine.IsLive(op.Key, op.Expect) {
			key, found = op.Key, true
		}
	}
	return key, found
}

// Tx is an optimistic transaction: it reads a snapshot, and its commit checks
// that all it read is unchanged.
type Tx struct {
	ctx       context.Context
	store     *Store
	contender *contender
	rev       int64 // the snapshot

	keys         map[string]*txKey
	writes       []Write
	meta         map[string]*mvcc.MetaOp
	snapshotLost bool // it was compacted, and what tx had read has changed since
	ended        bool
}

// txKey is a key that a transaction has read.
type txKey struct {
	record  *record.Record // as the transaction sees it; nil if absent
	written bool
}

// CheckOpen returns why tx cannot be used with a handle of s, or nil.
func (tx *Tx) CheckOpen(s *Store) error {
	switch {
	case tx == nil || tx.store == nil || tx.ended:
		return apierrors.NewBadRequest("the transaction is not open: use it only inside the function given to Transact")
	case tx.store != s:
		return apierrors.NewBadRequest("the collection and the transaction belong to different DBs")
	}
	return nil
}

// Context returns the context of the transaction.
func (tx *Tx) Context() context.Context {
	return tx.ctx
}

// Read returns the record at key, or nil. One that tx has staged has no revision.
func (tx *Tx) Read(key string) (*record.Record, error) {
	if k := tx.keys[key]; k != nil {
		return k.record, nil
	}
	waited, err := tx.contender.awaitTurnIfContended(tx.ctx, key)
	if err != nil {
		return nil, err
	}
	if waited {
		tx.advanceSnapshot()
	}
	r, err := tx.readSnapshot(key)
	for apierrors.IsResourceExpired(err) && tx.advanceSnapshot() {
		r, err = tx.readSnapshot(key)
	}
	if err != nil {
		tx.snapshotLost = tx.snapshotLost || apierrors.IsResourceExpired(err)
		return nil, err
	}
	tx.keys[key] = &txKey{record: r}
	return r, nil
}

func (tx *Tx) readSnapshot(key string) (*record.Record, error) {
	for r, err := range tx.store.engine.GetAt(tx.ctx, tx.rev, key) {
		return r, err
	}
	return nil, nil
}

// advanceSnapshot moves tx to the head if all that it has read is the same
// there, so that its function cannot tell. It reports whether it did.
func (tx *Tx) advanceSnapshot() bool {
	head, unchanged := tx.store.engine.PreconditionsMet(tx.txn())
	if unchanged {
		tx.rev = head
	}
	return unchanged
}

// Stage adds a write of a key that tx has read.
func (tx *Tx) Stage(w Write) error {
	k := tx.keys[w.Op.Key]
	invariant.True(k != nil, "a plan reads its key before it writes")
	if k.written {
		return apierrors.NewBadRequest(fmt.Sprintf("%q is written twice, and a transaction may write it once", w.Op.Key))
	}
	k.written = true
	switch w.Op.Action {
	case mvcc.Put:
		k.record = &record.Record{Key: w.Op.Key, Value: w.Op.Value}
	case mvcc.Delete:
		k.record = nil
	}
	tx.writes = append(tx.writes, w)
	return nil
}

// Meta returns the value of a metadata entry; empty if there is none.
func (tx *Tx) Meta(key string) []byte {
	return tx.metaOp(key).Value
}

// SetMeta stages the value of a metadata entry; an empty one removes it.
func (tx *Tx) SetMeta(key string, value []byte) {
	tx.metaOp(key).Value = value
}

func (tx *Tx) metaOp(key string) *mvcc.MetaOp {
	op := tx.meta[key]
	if op == nil {
		m := tx.store.engine.Meta(key)
		op = &mvcc.MetaOp{Expect: m, Value: m.Value}
		tx.meta[key] = op
	}
	return op
}

func (tx *Tx) txn() (txn mvcc.Txn) {
	for _, w := range tx.writes {
		txn.Ops = append(txn.Ops, w.Op)
	}
	for key, k := range tx.keys {
		if !k.written {
			txn.Ops = append(txn.Ops, mvcc.Op{Action: mvcc.Check, Key: key, Expect: k.record.Revision()})
		}
	}
	for _, op := range tx.meta {
		txn.Meta = append(txn.Meta, *op)
	}
	return txn
}

func (tx *Tx) commit() error {
	if len(tx.writes)+len(tx.meta) == 0 {
		return nil
	}
	return tx.store.commit(tx.ctx, tx.txn(), tx.writes...)
}
