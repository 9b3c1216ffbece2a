package objects

import (
	"context"
	"errors"

	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// Raw reads and writes values that it does not decode, for a server whose clients encode their own.
type Raw struct {
	Records
	store *Store
}

// Raw returns the store as keys and bytes.
func (s *Store) Raw() Raw {
	return Raw{s.engine, s}
}

// RawPlan reads the current records with Peek, and returns the transaction that should follow them.
// Its preconditions must cover all that was read, even if it writes nothing or comes with an error.
type RawPlan func() (mvcc.Txn, error)

// Transact plans a transaction and commits it, retrying on conflict. It returns the head just after it.
// Writers who keep colliding on the given key take turns.
func (r Raw) Transact(ctx context.Context, key string, plan RawPlan) (head int64, _ error) {
	contender := contender{contention: &r.store.contention}
	defer contender.finish()
	for alone := false; ; {
		if _, err := contender.awaitTurnIfContended(ctx, key); err != nil {
			return 0, err
		}
		head, hasRange, err := r.attempt(ctx, plan, alone)
		if !errors.Is(err, mvcc.ErrConflict) {
			return head, err
		}
		alone = hasRange // or steady writes within the range could defeat it for ever
		if err := contender.noteConflict(ctx, key); err != nil {
			return 0, err
		}
	}
}

func (r Raw) attempt(ctx context.Context, plan RawPlan, alone bool) (head int64, hasRange bool, _ error) {
	writers := r.store.rawWriters.RLocker()
	if alone {
		writers = &r.store.rawWriters
	}
	writers.Lock()
	defer writers.Unlock()

	engine := r.store.engine
	if err := engine.CatchUp(ctx); err != nil {
		return 0, false, err
	}
	txn, err := plan()
	if err == nil && txn.Writes() {
		head, err = r.store.submit(ctx, txn)
		return head, txn.Unchanged != nil, err
	}
	head, met := engine.PreconditionsMet(txn)
	if !met {
		err = mvcc.ErrConflict
	}
	return head, txn.Unchanged != nil, err
}

// Infer calls [catalogue.Catalogue.Infer].
func (r Raw) Infer(ctx context.Context, key string, describe func() (prefix string, d catalogue.Description)) []mvcc.MetaOp {
	return r.store.catalogue.Infer(ctx, key, describe)
}

// Remaining calls [mvcc.Engine.Remaining].
func (r Raw) Remaining(ctx context.Context, s mvcc.Snapshot, start, next string, taken int64) (int64, error) {
	return r.store.engine.Remaining(ctx, s, start, next, taken)
}

// Keyspace calls [mvcc.Engine.Keyspace].
func (r Raw) Keyspace(ctx context.Context) (*mvcc.Resource, error) {
	return r.store.engine.Keyspace(ctx)
}

// SuspendRetention calls [mvcc.Engine.SuspendRetention].
func (r Raw) SuspendRetention() (resume func()) {
	return r.store.engine.SuspendRetention()
}

// RaiseFloor calls [mvcc.Engine.RaiseFloor].
func (r Raw) RaiseFloor(ctx context.Context, rev int64) error {
	return r.store.engine.RaiseFloor(ctx, rev)
}

// SizeLimit returns the most that live objects and history may take.
func (r Raw) SizeLimit() int64 {
	return r.store.engine.SizeLimit()
}

// AddWatchers counts watchers in the store's figures, and with a negative n takes them out again.
func (r Raw) AddWatchers(n int64) {
	r.store.watchers.Add(n)
}
