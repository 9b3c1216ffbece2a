package mvcc

import (
	"sync/atomic"

	"github.com/logbook/logbook/cache"
	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/base/invariant"
)

// TopicRing is a second ring for a resource's changes, under topics that the
// commit path cannot compute, such as the values of an index. One goroutine
// follows the resource, and publishes or skips each change in order.
type TopicRing struct {
	resource *Resource
	ring     *cache.Ring[Change]
	through  atomic.Int64 // every change up to this revision has been published or skipped
}

// NewTopicRing returns a ring for the changes after the given revision. Close it when done.
func (r *Resource) NewTopicRing(after int64) *TopicRing {
	t := &TopicRing{resource: r, ring: cache.NewRing[Change](rv.FromRevision(after), r.engine.config.Ring)}
	t.through.Store(after)
	r.engine.mu.Lock()
	defer r.engine.mu.Unlock()
	r.topicRings[t] = struct{}{}
	return t
}

// Close says that nothing more will be published.
func (t *TopicRing) Close() {
	t.resource.engine.mu.Lock()
	defer t.resource.engine.mu.Unlock()
	delete(t.resource.topicRings, t)
}

// Publish adds the next change. One with no topic wakes every feed.
func (t *TopicRing) Publish(c Change, topics []string) {
	invariant.NoError(t.ring.Publish(c.ringEntry(topics)), "a feed's revisions ascend")
	t.through.Store(c.Rev)
}

// Skip leaves out the changes up to rev. A feed that needs them reads them from the log.
func (t *TopicRing) Skip(rev int64) {
	t.ring.Skip(rv.FromRevision(rev))
	t.through.Store(rev)
}

// Follow returns a feed that has all the changes in scope after the given
// revision that touch topic. It may have others too.
func (t *TopicRing) Follow(scope Scope, topic string, after int64) *Feed {
	return t.resource.newFeed(scope, t.ring, topic, after, t.publishedThrough)
}

func (t *TopicRing) publishedThrough() int64 {
	published := t.resource.engine.published.Load()
	if through := t.through.Load(); through < t.resource.LastRev() {
		return through
	}
	return published // the resource has no later change
}
