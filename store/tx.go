package store

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/object"
	"github.com/logbook/logbook/store/internal/record"
)

// Transact runs fn and commits what it wrote through [Collection.In], all or
// none, across any collections of db. If fn returns an error, nothing is written
// and Transact returns it.
//
// fn reads one snapshot, with its own writes laid over it, and holds no lock.
// If an object that it read or wrote has changed by the time of the commit, it
// runs again, so it should have no other effects.
//
// A transaction may touch 4,096 objects, write 64 MiB, and write each object
// once. Its changes take consecutive versions, in the order they were made.
func (db *DB) Transact(ctx context.Context, fn func(*Tx) error) error {
	if fn == nil {
		return apierrors.NewBadRequest("Transact needs a function, not nil")
	}
	for {
		if err := db.store.Engine.Usable(ctx); err != nil {
			return err
		}
		tx := &Tx{ctx: ctx, store: db.store, rev: db.store.Engine.State().Head, keys: map[string]*txKey{}}
		err := fn(tx)
		tx.ended = true
		switch {
		case tx.expired:
			continue
		case err != nil:
			return err
		}
		if err := tx.commit(); !errors.Is(err, engine.ErrConflict) {
			return err
		}
	}
}

// Tx is a transaction. It is for one goroutine, until the function given to
// [DB.Transact] returns.
type Tx struct {
	ctx   context.Context
	store *object.Store
	rev   int64 // the snapshot

	keys    map[string]*txKey
	writes  []object.Write
	expired bool // compaction overtook the snapshot
	ended   bool
}

// txKey is a key that a transaction has read.
type txKey struct {
	record  *record.Record // as the transaction sees it; nil if absent
	written bool
}

func (tx *Tx) read(key string) (*record.Record, error) {
	if k := tx.keys[key]; k != nil {
		return k.record, nil
	}
	k := &txKey{}
	for r, err := range tx.store.Engine.GetAt(tx.ctx, tx.rev, key) {
		if err != nil {
			tx.expired = tx.expired || apierrors.IsResourceExpired(err)
			return nil, err
		}
		k.record = r
	}
	tx.keys[key] = k
	return k.record, nil
}

func (tx *Tx) stage(w object.Write) error {
	k := tx.keys[w.Op.Key]
	if k.written {
		return apierrors.NewBadRequest(fmt.Sprintf("%q is written twice, and a transaction may write it once", w.Op.Key))
	}
	k.written = true
	switch w.Op.Action {
	case engine.Put:
		k.record = &record.Record{Key: w.Op.Key, Value: w.Op.Value}
	case engine.Delete:
		k.record = nil
	}
	tx.writes = append(tx.writes, w)
	return nil
}

func (tx *Tx) commit() error {
	if len(tx.writes) == 0 {
		return nil
	}
	var txn engine.Txn
	for _, w := range tx.writes {
		txn.Ops = append(txn.Ops, w.Op)
	}
	for key, k := range tx.keys {
		if !k.written {
			txn.Ops = append(txn.Ops, engine.Op{Action: engine.Check, Key: key, Expect: k.record.Revision()})
		}
	}
	last, err := tx.store.Engine.Commit(tx.ctx, txn)
	if err != nil {
		return err
	}
	return object.Committed(last, tx.writes...)
}

// TxCollection is a collection within a transaction. Its methods are those of
// [Collection]. An object that a write returns gets its resourceVersion when
// the transaction commits.
type TxCollection[T codec.Object] struct {
	collection *Collection[T]
	tx         *Tx
}

// In returns the collection as tx sees it.
func (c *Collection[T]) In(tx *Tx) TxCollection[T] {
	return TxCollection[T]{c, tx}
}

// Get is [Collection.Get]. The commit requires that the object be unchanged, or still absent.
func (t TxCollection[T]) Get(namespace, name string) (none T, err error) {
	if err := t.usable(); err != nil {
		return none, err
	}
	_, obj, err := t.collection.existing(t.tx.read, namespace, name)
	return obj, err
}

// Create is [Collection.Create].
func (t TxCollection[T]) Create(obj T) (T, error) {
	return t.write(func(read reader) (object.Write, error) { return t.collection.planCreate(read, obj) })
}

// Update is [Collection.Update].
func (t TxCollection[T]) Update(obj T) (T, error) {
	return t.write(func(read reader) (object.Write, error) { return t.collection.planUpdate(read, obj) })
}

// Delete is [Collection.Delete].
func (t TxCollection[T]) Delete(namespace, name string, preconditions *metav1.Preconditions) (T, error) {
	return t.write(func(read reader) (object.Write, error) {
		return t.collection.planDelete(read, namespace, name, preconditions)
	})
}

func (t TxCollection[T]) write(plan func(reader) (object.Write, error)) (none T, err error) {
	if err := t.usable(); err != nil {
		return none, err
	}
	w, err := plan(t.tx.read)
	if err != nil {
		return none, err
	}
	if err := t.tx.stage(w); err != nil {
		return none, err
	}
	return w.Object.(T), nil
}

func (t TxCollection[T]) usable() error {
	switch {
	case t.tx == nil || t.tx.ended:
		return apierrors.NewBadRequest("the transaction is not open: use it only inside the function given to Transact")
	case t.tx.store != t.collection.store:
		return apierrors.NewBadRequest(fmt.Sprintf("the collection %q and the transaction belong to different DBs", t.collection.resource.Name))
	}
	return nil
}
