package object

import (
	"context"
	"iter"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/record"
	"github.com/logbook/logbook/store/internal/relay"
)

// indexer keeps a handle's secondary indexes, by following its resource as a
// watcher would. They describe only the latest state, and only ever save work:
// whenever they cannot answer, a list scans.
type indexer struct {
	handle *Handle

	mu       sync.RWMutex
	postings *postings     // nil while they are being built
	through  int64         // the revision that postings describe
	lost     bool          // it has lost its place, so readers should not wait
	progress chan struct{} // closed and replaced when any of the above changes
}

func startIndexer(ctx context.Context, h *Handle) (*indexer, error) {
	x := &indexer{handle: h, progress: make(chan struct{})}
	_, err := h.store.engine.Go(ctx, func(ctx context.Context) {
		for {
			err := x.buildAndFollow(ctx)
			x.update(func() { x.postings, x.lost = nil, true })
			if !apierrors.IsResourceExpired(err) {
				return
			}
		}
	})
	return x, err
}

func (x *indexer) update(change func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	change()
	close(x.progress)
	x.progress = make(chan struct{})
}

func (x *indexer) buildAndFollow(ctx context.Context) error {
	h := x.handle
	rev := h.store.engine.State().Head
	feed := h.Resource.Follow(engine.Scope{Key: h.Prefix}, rev)
	defer feed.Close()

	built, err := x.build(ctx, rev)
	if err != nil {
		return err
	}
	x.update(func() { x.postings, x.through, x.lost = built, rev, false })

	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-feed.Ready():
		}
		changes, err := feed.Read(ctx)
		if err != nil {
			return err
		}
		batch := make([]indexed, len(changes))
		for i, c := range changes {
			batch[i], rev = x.index(ctx, c.Record), c.Rev
		}
		x.update(func() {
			for _, change := range batch {
				x.postings.apply(change)
			}
			x.through = rev
		})
	}
}

func (x *indexer) build(ctx context.Context, rev int64) (*postings, error) {
	built := newPostings(len(x.handle.Indexes))
	posting := relay.To(built.apply)
	defer posting.Wait()
	for r, err := range x.handle.store.engine.Scan(ctx, engine.Scope{Key: x.handle.Prefix}, "", rev, 0) {
		if err != nil {
			return nil, err
		}
		posting.Pass(x.index(ctx, r))
	}
	return built, nil
}

func (x *indexer) index(ctx context.Context, r *record.Record) indexed {
	if r.Deleted {
		return indexed{key: r.Key}
	}
	var values []string
	obj, err := x.handle.Private(ctx, r)
	if err == nil {
		values, err = x.handle.indexValues(r, obj)
	}
	return indexed{key: r.Key, values: values, unreadable: err != nil}
}

// candidates yields the records at rev that may have q's term.
func (x *indexer) candidates(ctx context.Context, q Query, rev int64) iter.Seq2[*record.Record, error] {
	return func(yield func(*record.Record, error) bool) {
		for q := q; ; {
			keys, next, answered := x.keys(ctx, q, rev)
			if !answered {
				x.handle.scan(ctx, q, rev)(yield)
				return
			}
			for r, err := range x.handle.store.engine.GetAt(ctx, rev, keys...) {
				if !yield(r, err) || err != nil {
					return
				}
			}
			if q.Start = next; next == "" {
				return
			}
		}
	}
}

// keys returns the keys from q.Start up to next that may have had q's term at
// rev: those that have it now, and those that have changed since.
func (x *indexer) keys(ctx context.Context, q Query, rev int64) (keys []string, next string, answered bool) {
	const mostRevsBack = 4096 // beyond which a scan is likely to be quicker
	if !x.reach(ctx, rev) {
		return nil, "", false
	}
	x.mu.RLock()
	through := x.through
	answered = x.postings != nil && len(x.postings.unreadable) == 0 && through-rev <= mostRevsBack
	if answered {
		keys, next = x.postings.lookup(*q.Term, q.Scope, q.Start)
	}
	x.mu.RUnlock()
	if !answered || through <= rev {
		return keys, next, answered
	}

	for c, err := range x.handle.Resource.Changes(ctx, q.Scope, rev, through) {
		if err != nil {
			return nil, "", false
		}
		if q.Start <= c.Key && (next == "" || c.Key < next) {
			keys = append(keys, c.Key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys), next, true
}

// reach waits until the indexes have every change through rev.
func (x *indexer) reach(ctx context.Context, rev int64) bool {
	// The resource may have no change at rev itself, but then it has none up to
	// the next, and that one will do.
	rev = min(rev, x.handle.Resource.LastRev())
	for {
		x.mu.RLock()
		reached, lost, progress := x.postings != nil && x.through >= rev, x.lost, x.progress
		x.mu.RUnlock()
		if reached || lost {
			return reached
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return false
		}
	}
}
