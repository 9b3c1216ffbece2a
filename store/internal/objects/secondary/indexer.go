package secondary

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/base/notify"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// indexer follows a resource as a watcher would, outside the commit path, and computes
// the indexed values of each change. With them it wakes watchers and updates the postings,
// which are the keys that have each value.
type indexer struct {
	Source
	lifetime context.Context
	ring     *mvcc.TopicRing // the changes again, under their indexed values
	watchers atomic.Int64    // while there are none, nothing is published on ring
	built    notify.Signal   // a build has ended

	// Lists need postings and watches do not, so the first list has them built.
	// At most one of postings and building is set.
	mu       sync.RWMutex
	through  int64 // every change up to this revision is in postings, or in the backlog of building
	postings *postings
	building *build
	// validFrom is the revision that through must reach before postings can be
	// used: the scan that built them may have seen changes that the indexer has not.
	validFrom int64
	changed   notify.Broadcast // notified when any field that mu guards has changed
}

func startIndexer(ctx context.Context, source Source, stopIfIdle func() bool) (*indexer, error) {
	after := source.Resource.LastRev()
	ix := &indexer{Source: source, ring: source.Resource.NewTopicRing(after), built: notify.NewSignal(), through: after}
	ctx, stop := context.WithCancel(ctx)
	ix.lifetime = ctx
	feed := ix.openFeed() // now, as the ring keeps compacted changes only for open feeds
	_, err := source.Engine.Tasks().Go(ctx, func(ctx context.Context) {
		source.AddWatchers(1)
		defer source.AddWatchers(-1)
		defer stop()
		defer ix.ring.Close()
		defer ix.skipToHead() // so that no list waits for it
		for ; ; feed = ix.openFeed() {
			err := ix.follow(ctx, feed, stopIfIdle)
			if err == nil || source.Engine.Tasks().CheckOpen(ctx) != nil {
				return
			}
			if !apierrors.IsResourceExpired(err) {
				ix.report("the changes of an indexed resource could not be read; its indexes will be built again", err)
			}
			ix.skipToHead()
		}
	})
	if err != nil {
		stop()
		ix.ring.Close()
		feed.Close()
	}
	return ix, err
}

func (ix *indexer) openFeed() *mvcc.Feed {
	return ix.Resource.Follow(mvcc.Scope{Key: ix.Resource.Prefix()}, ix.through) // only the indexer writes through
}

// follow returns nil when it is to stop, and otherwise why it has lost its place.
func (ix *indexer) follow(ctx context.Context, feed *mvcc.Feed, stopIfIdle func() bool) error {
	defer feed.Close()

	idle := ix.Engine.Tasks().After(idleTime)
	var retry retrySchedule
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-idle:
			if stopIfIdle() {
				return nil
			}
			idle = ix.Engine.Tasks().After(idleTime)
		case <-ix.built:
		case <-retry.due:
			retry.due = nil
			ix.retryUnreadable(ctx, &retry)
		case <-feed.Ready():
			changes, err := feed.Read(ctx)
			if err != nil {
				return err
			}
			ix.indexChanges(ctx, changes)
			clear(changes) // or an idle indexer would keep them after they are compacted
		}
		ix.scheduleRetry(&retry)
	}
}

// skipToHead gives up on the changes not yet read. Each watcher then reads them
// from the log itself, and the next list has the postings built again.
func (ix *indexer) skipToHead() {
	head := ix.Resource.LastRev()
	ix.ring.Skip(head)
	ix.update(func() { ix.through, ix.postings, ix.building = head, nil, nil })
}

func (ix *indexer) update(change func()) {
	ix.mu.Lock()
	change()
	ix.mu.Unlock()
	ix.changed.Notify()
}

func (ix *indexer) indexChanges(ctx context.Context, changes []mvcc.Change) {
	if len(changes) == 0 {
		return
	}
	last, watched := changes[len(changes)-1].Rev, ix.watchers.Load() > 0
	entries := make([]entry, len(changes))
	for i, c := range changes {
		entries[i] = ix.entryOf(ctx, c.Record, true)
		if watched {
			ix.ring.Publish(c, ix.topicsOf(ctx, c, entries[i]))
		}
	}
	if !watched {
		ix.ring.Skip(last)
	}
	ix.update(func() {
		for _, e := range entries {
			if ix.postings != nil {
				ix.postings.apply(e)
			} else if ix.building != nil {
				ix.building.backlog[e.key] = e
			}
		}
		ix.through = last
	})
}

// topicsOf returns the indexed values of an object before and after a change. If they are
// unknown it returns none, which wakes every watcher, and each meets the error itself.
func (ix *indexer) topicsOf(ctx context.Context, c mvcc.Change, after entry) (topics []string) {
	var before entry
	if c.Prev != nil {
		before = ix.entryOf(ctx, c.Prev, true)
	}
	if before.err != nil || after.err != nil {
		return nil
	}
	for _, term := range slices.Concat(before.terms, after.terms) {
		topics = append(topics, term.topic())
	}
	return topics
}

func (ix *indexer) entryOf(ctx context.Context, r *record.Record, isChange bool) entry {
	if r.Deleted {
		return entry{key: r.Key}
	}
	obj, err := ix.Read(ctx, r, isChange)
	if err != nil {
		return entry{key: r.Key, err: err, unreadable: r}
	}
	terms, err := TermsOf(obj, ix.Indexes)
	return entry{key: r.Key, terms: terms, err: err}
}

// report logs in another goroutine. Lists and watches wait for the indexer, and a logger may be slow or may list.
func (ix *indexer) report(message string, err error) {
	tasks := ix.Engine.Tasks()
	_, _ = tasks.Go(context.Background(), func(context.Context) { // after Close there is nothing to report on
		tasks.Reporter().Warn(message, err, "prefix", ix.Resource.Prefix())
	})
}
