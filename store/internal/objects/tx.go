package objects

import (
	"bytes"
	"context"
	"errors"
	"slices"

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
	defer writer.finish()
	for {
		if err := s.tasks.CheckOpen(ctx); err != nil {
			return err
		}
		tx := &Tx{ctx: ctx, store: s, contender: writer, rev: s.engine.State().Head, keys: map[string]*txKey{}, meta: map[string]*mvcc.MetaOp{}}
		conflict, err := tx.run(fn)
		if !conflict {
			return err
		}
		if err := tx.noteConflict(); err != nil {
			return err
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

// noteConflict returns when the next attempt may start. Of several keys that
// have changed, it waits its turn at the least, so that rivals choose the same.
func (tx *Tx) noteConflict() error {
	var changed []string
	for key, k := range tx.keys {
		if !tx.store.engine.IsLive(key, k.stored.Revision()) {
			changed = append(changed, key)
		}
	}
	switch {
	case len(changed) > 0:
		return tx.contender.noteConflict(tx.ctx, slices.Min(changed), changed...)
	case tx.phantom != nil:
		return tx.contender.noteConflict(tx.ctx, tx.phantom.turnKey, tx.phantom.key)
	}
	return nil
}

// Tx is an optimistic transaction: it reads a snapshot, and its commit checks
// that all it read is unchanged. Its lists are in txlist.go.
type Tx struct {
	ctx       context.Context
	store     *Store
	contender *contender
	rev       int64 // the snapshot

	keys    map[string]*txKey
	written []*txKey         // in the order of their first writes
	puts    []*record.Record // each that was staged, even if a later write has replaced it
	meta    map[string]*mvcc.MetaOp
	views   []*txView

	phantom      *phantom // the change that has spoilt a list, if one has
	snapshotLost bool     // it was compacted, and what tx had read has changed since
	ended        bool
}

// txKey is a key that a transaction has read.
type txKey struct {
	stored *record.Record // in the snapshot; nil if absent
	record *record.Record // as the transaction sees it
	write  *Write         // what turns the one into the other; nil until it is written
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
	var found *record.Record
	err := tx.readSnapshot(key, func() error {
		for r, err := range tx.store.engine.GetAt(tx.ctx, tx.rev, key) {
			found = r
			return err
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	tx.keys[key] = &txKey{stored: found, record: found}
	return found, nil
}

// readSnapshot calls read once it is the turn of tx at turnKey. If the snapshot has been compacted, it tries a later one.
func (tx *Tx) readSnapshot(turnKey string, read func() error) error {
	waited, err := tx.contender.awaitTurnIfContended(tx.ctx, turnKey)
	if err != nil {
		return err
	}
	if waited {
		tx.advanceSnapshot()
	}
	err = read()
	for apierrors.IsResourceExpired(err) && tx.advanceSnapshot() {
		err = read()
	}
	tx.snapshotLost = tx.snapshotLost || apierrors.IsResourceExpired(err)
	return err
}

// advanceSnapshot moves tx to the head if all that it has read is the same
// there, so that its function cannot tell. It reports whether it did.
func (tx *Tx) advanceSnapshot() bool {
	head, unchanged := tx.store.engine.PreconditionsMet(tx.txn())
	if !unchanged || !tx.listsUnchangedThrough(head) {
		return false
	}
	tx.rev = head
	return true
}

// Stage adds a write of a key that tx has read. The writes of one key make one change.
func (tx *Tx) Stage(w Write) {
	k := tx.keys[w.Op.Key]
	invariant.True(k != nil, "a plan reads its key before it writes")
	switch {
	case k.write == nil:
		tx.written = append(tx.written, k)
	case !w.changesObject():
		k.write.repeats = append(k.write.repeats, w.Object)
		return
	default:
		w = w.rebasedOn(k.stored)
	}
	k.write = &w
	switch w.Op.Action {
	case mvcc.Check:
		k.record = k.stored
	case mvcc.Put:
		k.record = &record.Record{Key: w.Op.Key, Value: w.Op.Value}
		tx.puts = append(tx.puts, k.record)
	case mvcc.Delete:
		k.record = nil
	}
}

// rebasedOn turns a write that was planned on a staged record into one that has the same result from the stored one.
func (w Write) rebasedOn(stored *record.Record) Write {
	w.Op.Expect, w.Op.Terminating = stored.Revision(), false
	isPutOverStored := w.Op.Action == mvcc.Put && stored != nil
	switch {
	case w.Op.Action == mvcc.Delete && stored == nil, isPutOverStored && bytes.Equal(w.Op.Value, stored.Value):
		return Write{Op: mvcc.Op{Action: mvcc.Check, Key: w.Op.Key, Expect: w.Op.Expect}, Object: w.Object}
	case isPutOverStored:
		w.Op.Terminating = IsStepOfDeletion(w.Object, len(w.Op.Value)-len(stored.Value))
	}
	return w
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

// txn returns the writes of tx, and the checks of all that it has read but for its lists.
func (tx *Tx) txn() (txn mvcc.Txn) {
	for _, k := range tx.written {
		txn.Ops = append(txn.Ops, k.write.Op)
	}
	for key, k := range tx.keys {
		if k.write == nil {
			txn.Ops = append(txn.Ops, mvcc.Op{Action: mvcc.Check, Key: key, Expect: k.stored.Revision()})
		}
	}
	for _, op := range tx.meta {
		txn.Meta = append(txn.Meta, *op)
	}
	return txn
}

func (tx *Tx) commit() error {
	if len(tx.written)+len(tx.meta) == 0 {
		return nil
	}
	writes := make([]Write, len(tx.written))
	for i, k := range tx.written {
		writes[i] = *k.write
	}
	if len(tx.views) > 0 {
		return tx.commitWithLists(writes)
	}
	return tx.store.commit(tx.ctx, tx.txn(), writes...)
}
