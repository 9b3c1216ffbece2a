// Package budget deletes a resource's objects while they take more than a limit.
//
// It works from the resource's records, so it covers every writer, and it ranks
// them only when it must, so it costs nothing under the limit.
package budget

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/batch"
	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/ordered"
	"github.com/logbook/logbook/store/internal/record"
)

// Rank is an object's place in the order of eviction.
type Rank struct {
	// Exempt objects are neither counted nor deleted.
	Exempt bool
	// Precious objects go after all others.
	Precious bool
	// Time orders the rest, earliest first. It is in Unix microseconds.
	Time int64
}

// Budget is safe for concurrent use.
type Budget struct {
	engine   *engine.Engine
	resource *engine.Resource
	rank     func(*record.Record) Rank
	limit    int64
	evicted  atomic.Int64

	mu      sync.Mutex
	through int64 // the revision that the ranking describes; 0 if there is none
	entries map[string]entry
	order   ordered.Set[entry]
	bytes   int64 // of the entries
	batch   batch.Size
}

type entry struct {
	Rank
	rev  int64
	key  string
	size int64
}

func (e entry) before(other entry) bool {
	switch {
	case e.Precious != other.Precious:
		return other.Precious
	case e.Time != other.Time:
		return e.Time < other.Time
	}
	return e.rev < other.rev
}

// Start keeps the encoded objects at prefix within limit bytes, until e is closed.
func Start(e *engine.Engine, prefix string, limit int64, rank func(*record.Record) Rank) (*Budget, error) {
	resource, err := e.Resource(context.Background(), prefix)
	if err != nil {
		return nil, err
	}
	b := &Budget{engine: e, resource: resource, rank: rank, limit: limit, batch: batch.UpTo(128)}
	if !e.ReadOnly() {
		_, err = e.Go(context.Background(), b.keepInBackground)
	}
	return b, err
}

// Resource returns the resource that b bounds.
func (b *Budget) Resource() *engine.Resource {
	return b.resource
}

// Evicted returns how many objects b has deleted.
func (b *Budget) Evicted() int64 {
	return b.evicted.Load()
}

// HoldBackWriter makes a writer do the evicting if writers have outrun it.
func (b *Budget) HoldBackWriter() {
	if b.mostExcess() > b.limit/4 {
		_ = b.enforce(context.Background()) // the background reports failures
	}
}

func (b *Budget) all() engine.Scope {
	return engine.Scope{Key: b.resource.Prefix()}
}

// mostExcess is the excess if no object is exempt, which needs no ranking to tell.
func (b *Budget) mostExcess() int64 {
	return b.resource.Usage().ValueBytes - b.limit
}

func (b *Budget) keepInBackground(ctx context.Context) {
	const retryDelay = time.Second
	for ctx.Err() == nil {
		// The feed only says that something was written.
		feed := b.resource.Follow(b.all(), b.resource.LastRev())
		written, retry := feed.Ready(), (<-chan time.Time)(nil)
		if err := b.enforce(ctx); err != nil && b.engine.Writable(ctx) == nil {
			b.engine.Logger().Warn("objects over a budget could not be evicted; it will be retried", "prefix", b.resource.Prefix(), "error", err)
			written, retry = nil, b.engine.At(b.engine.Now().Add(retryDelay))
		}
		select {
		case <-ctx.Done():
		case <-written:
		case <-retry:
		}
		feed.Close()
	}
}

func (b *Budget) enforce(ctx context.Context) error {
	if b.mostExcess() <= 0 {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()

	for b.mostExcess() > 0 {
		err := b.catchUp(ctx)
		if err == nil {
			if b.bytes <= b.limit {
				break
			}
			err = b.evictSome(ctx)
		}
		if err != nil && !errors.Is(err, engine.ErrConflict) && !apierrors.IsResourceExpired(err) {
			return err
		}
	}
	return nil
}

func (b *Budget) evictSome(ctx context.Context) error {
	var txn engine.Txn
	excess := b.bytes - b.limit
	for e := range b.order.All() {
		txn.Ops = append(txn.Ops, engine.Op{Action: engine.Delete, Key: e.key, Expect: e.rev})
		if excess -= e.size; excess <= 0 || len(txn.Ops) == b.batch.Limit() {
			break
		}
	}
	_, err := b.engine.Commit(ctx, txn)
	if b.batch.Retry(len(txn.Ops), err) {
		return nil
	}
	if err == nil {
		b.evicted.Add(int64(len(txn.Ops)))
	}
	return err
}

func (b *Budget) catchUp(ctx context.Context) error {
	state := b.engine.State()
	if b.through < state.Floor {
		return b.rankAll(ctx, state.Head)
	}
	for change, err := range b.resource.Changes(ctx, b.all(), b.through, state.Head) {
		if err != nil {
			return err
		}
		b.note(change.Record)
		b.through = change.Rev
	}
	b.through = state.Head
	return nil
}

func (b *Budget) rankAll(ctx context.Context, rev int64) error {
	b.through, b.entries, b.order, b.bytes = 0, map[string]entry{}, ordered.NewSet(entry.before), 0
	for r, err := range b.engine.Scan(ctx, b.all(), "", rev, 0) {
		if err != nil {
			return err
		}
		b.note(r)
	}
	b.through = rev
	return nil
}

func (b *Budget) note(r *record.Record) {
	if old, known := b.entries[r.Key]; known {
		b.order.Delete(old)
		delete(b.entries, r.Key)
		b.bytes -= old.size
	}
	if r.Deleted {
		return
	}
	if e := (entry{Rank: b.rank(r), rev: r.Rev, key: r.Key, size: int64(len(r.Value))}); !e.Exempt {
		b.entries[r.Key] = e
		b.order.Put(e)
		b.bytes += e.size
	}
}
