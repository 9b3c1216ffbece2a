package store

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store/internal/base/opaque"
	"github.com/logbook/logbook/store/internal/objects"
)

// Transact runs fn and commits what it wrote through [Collection.In], all or
// none, across any collections of db. If fn returns an error, nothing is written
// and Transact returns it.
//
// fn reads one snapshot, with its own writes laid over it, and holds no lock.
// If what it read, listed or wrote has changed by the time of the commit, it
// runs again, so it should have no other effects. A collection's own methods are
// no part of the transaction: its commit does not check what they read. If fn
// keeps conflicting with what it writes through them, Transact fails with a 400.
//
// A transaction may get or write 4,096 objects, and write 64 MiB (less on etcd).
// All its writes of one object make one change, so a Delete and then a Create is a
// MODIFIED. The changes take consecutive versions, in the order they were begun.
func (db *DB) Transact(ctx context.Context, fn func(*Tx) error) error {
	if fn == nil {
		return apierrors.NewBadRequest("Transact needs a function, not nil")
	}
	return db.store().Transact(ctx, func(inside *objects.Tx) error { return fn(newTx(inside)) })
}

// Tx is a transaction. It is for one goroutine, until the function given to
// [DB.Transact] returns.
type Tx struct {
	txBox
}

type txBox = opaque.Box[*objects.Tx]

func newTx(inside *objects.Tx) *Tx {
	tx := new(Tx)
	opaque.Set(tx, inside)
	return tx
}

// TxCollection is a collection within a transaction. Its methods are those of
// [Collection]. An object that a write returns gets its resourceVersion when
// the transaction commits, unless a later write has changed it again.
type TxCollection[T codec.Object] struct {
	collection *Collection[T]
	tx         *objects.Tx
}

// In returns the collection as tx sees it.
func (c *Collection[T]) In(tx *Tx) TxCollection[T] {
	if tx == nil {
		return TxCollection[T]{collection: c} // whose methods name the mistake
	}
	return TxCollection[T]{c, opaque.Get(tx)}
}

// Get is [Collection.Get]. The commit requires that the object be unchanged, or still absent.
func (t TxCollection[T]) Get(namespace, name string) (T, error) {
	if err := t.tx.CheckOpen(t.collection.store); err != nil {
		var none T
		return none, err
	}
	_, obj, err := t.collection.readExisting(t.tx, namespace, name)
	return obj, err
}

// List returns the items of [Collection.List]. It takes selectors and a Limit, and no version or token.
//
// The commit requires that no object that the selectors match has changed, come or gone. Other
// changes do not make the function run again. Use an indexed field, or each run reads the whole namespace.
func (t TxCollection[T]) List(namespace string, opts metav1.ListOptions) ([]T, error) {
	if err := t.tx.CheckOpen(t.collection.store); err != nil {
		return nil, err
	}
	selection, err := t.collection.selectionOfLatest(namespace, opts)
	if err != nil {
		return nil, err
	}
	found, err := t.tx.List(t.collection.handle, selection, opts.Limit)
	if err != nil {
		return nil, err
	}
	items := make([]T, len(found))
	for i, obj := range found {
		items[i] = obj.(T)
	}
	return items, nil
}

// Create is [Collection.Create].
func (t TxCollection[T]) Create(obj T) (T, error) {
	return t.write(func(read reader) (objects.Write, error) { return t.collection.planCreate(read, obj) })
}

// Update is [Collection.Update].
func (t TxCollection[T]) Update(obj T) (T, error) {
	return t.write(func(read reader) (objects.Write, error) { return t.collection.planUpdate(read, obj) })
}

// Delete is [Collection.Delete].
func (t TxCollection[T]) Delete(namespace, name string, preconditions *metav1.Preconditions) (T, error) {
	return t.write(func(read reader) (objects.Write, error) {
		return t.collection.planDelete(read, namespace, name, preconditions)
	})
}

func (t TxCollection[T]) write(plan func(reader) (objects.Write, error)) (none T, err error) {
	if err := t.tx.CheckOpen(t.collection.store); err != nil {
		return none, err
	}
	w, err := plan(t.tx)
	if err != nil {
		return none, err
	}
	if err := t.collection.checkUnique(t.tx, w); err != nil {
		return none, err
	}
	t.tx.Stage(w)
	return w.Object.(T), nil
}
