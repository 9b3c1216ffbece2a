// Package evict deletes a resource's objects while they take more than a limit,
// and when the database needs their room for another write.
//
// It works from the resource's records, so it covers every writer, and it ranks
// them only when it must, so it costs nothing under the limit.
package evict

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/addon/txsize"
	"github.com/logbook/logbook/store/internal/base/ordered"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
)

// batchSize is the most deletions in one transaction.
const batchSize = 128

// Rank is an object's place in the order of eviction.
type Rank struct {
	// Exempt objects are neither counted nor deleted.
	Exempt bool
	// Protected objects go after all others.
	Protected bool
	// Time orders the rest, earliest first. It is in Unix microseconds.
	Time int64
}

// Budget is safe for concurrent use.
type Budget struct {
	tasks    objects.Tasks
	records  objects.Records
	resource *mvcc.Resource
	rank     func(*record.Record) Rank
	limit    int64
	evicted  atomic.Int64

	mu       sync.Mutex
	through  int64 // the revision that the ranking describes; 0 if there is none
	entries  map[string]entry
	order    ordered.Set[entry]
	keyBytes int64 // of the entries
	bytes    int64 // of the entries' values
	deletion txsize.Job[objects.Version]
}

type entry struct {
	Rank
	rev  int64
	key  string
	size int64
}

func (e entry) before(other entry) bool {
	switch {
	case e.Protected != other.Protected:
		return other.Protected
	case e.Time != other.Time:
		return e.Time < other.Time
	}
	return e.rev < other.rev
}

// Start keeps the encoded objects at prefix within limit bytes, until s is closed.
func Start(s *objects.Store, prefix string, limit int64, rank func(*record.Record) Rank) (*Budget, error) {
	resource, err := s.Records().Resource(context.Background(), prefix)
	if err != nil {
		return nil, err
	}
	b := &Budget{tasks: s.Tasks(), records: s.Records(), resource: resource, rank: rank, limit: limit}
	b.deletion = txsize.Job[objects.Version]{Max: batchSize, Commit: func(ctx context.Context, batch []objects.Version) (int, error) {
		err := s.DeleteVersions(ctx, batch)
		if err == nil {
			b.evicted.Add(int64(len(batch)))
		}
		return len(batch), err
	}}
	if !b.tasks.ReadOnly() {
		s.AddEvictor(b)
		_, err = b.tasks.Go(context.Background(), b.enforceInBackground)
	}
	return b, err
}

// Resource returns the resource that b bounds.
func (b *Budget) Resource() *mvcc.Resource {
	return b.resource
}

// Evicted returns how many objects b has deleted.
func (b *Budget) Evicted() int64 {
	return b.evicted.Load()
}

// ThrottleWriter makes a writer do the evicting if writers have outrun it.
func (b *Budget) ThrottleWriter() {
	if b.maxExcess() > b.limit/4 {
		_ = b.enforce(context.Background()) // the background reports failures
	}
}

func (b *Budget) all() mvcc.Scope {
	return mvcc.Scope{Key: b.resource.Prefix()}
}

// maxExcess is the excess if no object is exempt, which needs no ranking to tell.
func (b *Budget) maxExcess() int64 {
	return b.resource.Usage().ValueBytes - b.limit
}

func (b *Budget) enforceInBackground(ctx context.Context) {
	const retryDelay = time.Second
	for ctx.Err() == nil {
		// The feed only says that something was written.
		feed := b.resource.Follow(b.all(), b.resource.LastRev())
		written, retry := feed.Ready(), (<-chan time.Time)(nil)
		if err := b.enforce(ctx); err != nil && b.tasks.CheckWritable(ctx) == nil {
			b.tasks.Reporter().Warn("objects over a budget could not be evicted; it will be retried", err, "prefix", b.resource.Prefix())
			written, retry = nil, b.tasks.After(retryDelay)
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
	if b.maxExcess() <= 0 {
		return nil
	}
	return b.evictUntil(ctx, func(picked usage) bool { return b.bytes-picked.valueBytes <= b.limit })
}

// Evictable implements [mvcc.Evictor].
func (b *Budget) Evictable(ctx context.Context) (records, bytes int64, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	err = b.catchUp(ctx)
	for apierrors.IsResourceExpired(err) {
		err = b.catchUp(ctx)
	}
	return int64(len(b.entries)), b.keyBytes + b.bytes, err
}

// Evict implements [mvcc.Evictor].
func (b *Budget) Evict(ctx context.Context, enough func(records, bytes int64) bool) error {
	return b.evictUntil(ctx, func(picked usage) bool { return enough(picked.records, picked.keyBytes+picked.valueBytes) })
}

type usage struct {
	records, keyBytes, valueBytes int64
}

// evictUntil deletes objects in order. enough is called with mu held, about those picked and not yet deleted.
func (b *Budget) evictUntil(ctx context.Context, enough func(picked usage) bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for {
		err := b.catchUp(ctx)
		if err == nil {
			victims := b.pick(enough)
			if len(victims) == 0 {
				return nil
			}
			_, err = b.deletion.Run(ctx, victims)
		}
		if err != nil && !errors.Is(err, mvcc.ErrConflict) && !apierrors.IsResourceExpired(err) {
			return err
		}
	}
}

func (b *Budget) pick(enough func(picked usage) bool) (victims []objects.Version) {
	var picked usage
	for e := range b.order.All() {
		if len(victims) == batchSize || enough(picked) {
			break
		}
		victims = append(victims, objects.Version{Key: e.key, Rev: e.rev})
		picked = usage{picked.records + 1, picked.keyBytes + int64(len(e.key)), picked.valueBytes + e.size}
	}
	return victims
}

func (b *Budget) catchUp(ctx context.Context) error {
	state := b.records.State()
	if b.through < state.Floor {
		return b.rankAll(ctx, state.Head)
	}
	for change, err := range b.resource.Changes(ctx, b.all(), b.through, state.Head) {
		if err != nil {
			return err
		}
		b.rerank(change.Record)
		b.through = change.Rev
	}
	b.through = state.Head
	return nil
}

func (b *Budget) rankAll(ctx context.Context, rev int64) error {
	b.through, b.entries, b.order, b.keyBytes, b.bytes = 0, map[string]entry{}, ordered.NewSet(entry.before), 0, 0
	for r, err := range b.records.Scan(ctx, b.all(), "", rev, 0) {
		if err != nil {
			return err
		}
		b.rerank(r)
	}
	b.through = rev
	return nil
}

func (b *Budget) rerank(r *record.Record) {
	if old, known := b.entries[r.Key]; known {
		b.order.Delete(old)
		delete(b.entries, r.Key)
		b.bytes -= old.size
		b.keyBytes -= int64(len(old.key))
	}
	if r.Deleted {
		return
	}
	if e := (entry{Rank: b.rank(r), rev: r.Rev, key: r.Key, size: int64(len(r.Value))}); !e.Exempt {
		b.entries[r.Key] = e
		b.order.Put(e)
		b.bytes += e.size
		b.keyBytes += int64(len(e.key))
	}
}
