// Package evict deletes a resource's objects while they take more than a limit,
// and when the database needs their room for another write.
//
// It works from the resource's records, so it covers every writer, and it ranks
// them only when it must, so it costs nothing under the limit.
package evict

import (
	"context"
	"errors"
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

// Budget is the limit on one resource. It is safe for concurrent use.
type Budget struct {
	tasks    objects.Tasks
	records  objects.Records
	resource *mvcc.Resource
	rank     func(*record.Record) Rank
	limit    int64
	evicted  atomic.Int64

	// mu guards the rest. It is held through commits, so it is a lock that a context can give up on.
	mu       chan struct{}
	through  int64 // the ranking has every change up to this revision; 0 if there is no ranking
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
	b := &Budget{tasks: s.Tasks(), records: s.Records(), resource: resource, rank: rank, limit: limit, mu: make(chan struct{}, 1)}
	b.deletion = txsize.Job[objects.Version]{Max: batchSize, Commit: func(ctx context.Context, batch []objects.Version) (int, error) {
		err := s.DeleteVersions(ctx, batch)
		if err == nil {
			b.evicted.Add(int64(len(batch)))
		}
		return len(batch), err
	}}
	if !b.tasks.ReadOnly() {
		s.SetEvictor(prefix, b)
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

func (b *Budget) scope() mvcc.Scope {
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
		feed := b.resource.Follow(b.scope(), b.resource.LastRev())
		written, retry := feed.Ready(), (<-chan time.Time)(nil)
		err := b.enforce(ctx)
		if err != nil && b.tasks.CheckWritable(ctx) == nil {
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
	if err := b.lock(ctx); err != nil {
		return 0, 0, err
	}
	defer b.unlock()
	err = b.catchUp(ctx)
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
	if err := b.lock(ctx); err != nil {
		return err
	}
	defer b.unlock()
	for {
		if err := b.catchUp(ctx); err != nil {
			return err
		}
		victims := b.pick(enough)
		if len(victims) == 0 {
			return nil
		}
		_, err := b.deletion.Run(ctx, victims)
		if err != nil && !errors.Is(err, mvcc.ErrConflict) {
			return err
		}
	}
}

func (b *Budget) lock(ctx context.Context) error {
	select {
	case b.mu <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *Budget) unlock() {
	<-b.mu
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

// catchUp brings the ranking up to date.
func (b *Budget) catchUp(ctx context.Context) error {
	for {
		if b.through == 0 {
			if err := b.rankAll(ctx); err != nil {
				return err
			}
		}
		err := b.rankChanges(ctx)
		if !apierrors.IsResourceExpired(err) {
			return err
		}
		b.through = 0
	}
}

// rankChanges reads a feed, whose ring outlasts compaction. A full database keeps next
// to no history, so from that alone each batch of evictions would have to rank all again.
func (b *Budget) rankChanges(ctx context.Context) error {
	last := b.resource.LastRev()
	feed := b.resource.Follow(b.scope(), b.through)
	defer feed.Close()
	for b.through < last {
		select {
		case <-feed.Ready():
		case <-ctx.Done():
			return ctx.Err()
		}
		changes, err := feed.Read(ctx)
		if err != nil {
			return err
		}
		for _, change := range changes {
			b.rerank(change.Record)
		}
		b.through = feed.Progress()
	}
	return nil
}

func (b *Budget) rankAll(ctx context.Context) error {
	began := b.records.State().Head
	b.entries, b.order, b.keyBytes, b.bytes = map[string]entry{}, ordered.NewSet(entry.before), 0, 0
	for r, err := range b.records.ScanLive(ctx, b.scope()) {
		if err != nil {
			return err
		}
		b.rerank(r)
	}
	b.through = began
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
	e := entry{Rank: b.rank(r), rev: r.Rev, key: r.Key, size: int64(len(r.Value))}
	if !e.Exempt {
		b.entries[r.Key] = e
		b.order.Put(e)
		b.bytes += e.size
		b.keyBytes += int64(len(e.key))
	}
}
