package series

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/ordered"
	"github.com/logbook/logbook/store/internal/record"
)

// budget deletes Events while they take more than their limit. It works from
// the resource's records, so it covers every writer, and it ranks them only
// when it must, so it costs nothing under the limit.
type budget struct {
	engine   *engine.Engine
	resource *engine.Resource
	codec    *codec.Codec[*corev1.Event]
	limit    int64
	evicted  atomic.Int64

	mu      sync.Mutex
	through int64 // the revision that the ranking describes; 0 if there is none
	ranks   map[string]rank
	order   ordered.Set[rank]
}

// rank is an Event's place in the order of eviction.
type rank struct {
	warning bool
	seen    int64 // in Unix microseconds
	rev     int64
	key     string
	size    int64
}

func (r rank) before(other rank) bool {
	switch {
	case r.warning != other.warning:
		return other.warning
	case r.seen != other.seen:
		return r.seen < other.seen
	}
	return r.rev < other.rev
}

func newBudget(e *engine.Engine, config Config, stored *codec.Codec[*corev1.Event]) (*budget, error) {
	resource, err := e.Resource(context.Background(), config.KeyPrefix)
	return &budget{engine: e, resource: resource, codec: stored, limit: config.Budget}, err
}

func (b *budget) all() engine.Scope {
	return engine.Scope{Key: b.resource.Prefix()}
}

func (b *budget) excess() int64 {
	return b.resource.Usage().ValueBytes - b.limit
}

func (b *budget) keepInBackground(ctx context.Context) {
	const retryDelay = time.Second
	for ctx.Err() == nil {
		// The feed only says that something was written.
		feed := b.resource.Follow(b.all(), b.resource.LastRev())
		written, retry := feed.Ready(), (<-chan time.Time)(nil)
		if err := b.enforce(ctx); err != nil && b.engine.Writable(ctx) == nil {
			b.engine.Logger().Warn("Events could not be evicted; it will be retried", "error", err)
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

// holdBackWriter makes a writer do the evicting if writers have outrun it.
func (b *budget) holdBackWriter() {
	if b.excess() > b.limit/4 {
		_ = b.enforce(context.Background()) // the background reports failures
	}
}

func (b *budget) enforce(ctx context.Context) error {
	if b.excess() <= 0 {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()

	for excess := b.excess(); excess > 0; excess = b.excess() {
		err := b.catchUp(ctx)
		if err == nil {
			err = b.evict(ctx, excess)
		}
		if err != nil && !errors.Is(err, engine.ErrConflict) && !apierrors.IsResourceExpired(err) {
			return err
		}
	}
	return nil
}

func (b *budget) evict(ctx context.Context, bytes int64) error {
	var txn engine.Txn
	for r := range b.order.All() {
		txn.Ops = append(txn.Ops, engine.Op{Action: engine.Delete, Key: r.key, Expect: r.rev})
		if bytes -= r.size; bytes <= 0 || len(txn.Ops) == batchEvents {
			break
		}
	}
	if _, err := b.engine.Commit(ctx, txn); err != nil {
		return err
	}
	b.evicted.Add(int64(len(txn.Ops)))
	return nil
}

func (b *budget) catchUp(ctx context.Context) error {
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

func (b *budget) rankAll(ctx context.Context, rev int64) error {
	b.through, b.ranks, b.order = 0, map[string]rank{}, ordered.NewSet(rank.before)
	for r, err := range b.engine.Scan(ctx, b.all(), "", rev, 0) {
		if err != nil {
			return err
		}
		b.note(r)
	}
	b.through = rev
	return nil
}

func (b *budget) note(r *record.Record) {
	if old, known := b.ranks[r.Key]; known {
		b.order.Delete(old)
		delete(b.ranks, r.Key)
	}
	if r.Deleted {
		return
	}
	// An Event that cannot be read, or is dated in the future, was seen when it was written.
	place := rank{seen: r.Time, rev: r.Rev, key: r.Key, size: int64(len(r.Value))}
	if event, err := b.codec.Decode(r.Value); err == nil {
		place.warning = event.Type == corev1.EventTypeWarning
		place.seen = min(place.seen, LastSeen(event).UnixMicro())
	}
	b.ranks[r.Key] = place
	b.order.Put(place)
}
