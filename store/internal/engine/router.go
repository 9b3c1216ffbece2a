package engine

import (
	"context"
	"sync/atomic"

	"github.com/logbook/logbook/cache"
	"github.com/logbook/logbook/rv"
)

// Router publishes a resource's changes again, on a ring of its own, under
// topics that only a decoded object can give. It does that outside the commit
// path, and once for all the feeds that follow it.
type Router struct {
	resource *Resource
	ring     *cache.Ring[Change]
	routed   atomic.Int64 // ring has every change through this revision
}

// Route starts a router, which runs until ctx ends. topicsOf returns the topics
// that a change touches; none means all.
func (r *Resource) Route(ctx context.Context, topicsOf func(context.Context, Change) []string) (*Router, error) {
	after := r.LastRev()
	router := &Router{resource: r, ring: cache.NewRing[Change](rv.FromRevision(after), r.engine.config.Ring)}
	router.routed.Store(after)
	_, err := r.engine.Go(ctx, func(ctx context.Context) {
		for router.run(ctx, topicsOf); ctx.Err() == nil; router.run(ctx, topicsOf) {
			// It lost its place. Each feed now meets the gap itself, in the log.
			resume := r.LastRev()
			router.ring.Skip(rv.FromRevision(resume))
			router.routed.Store(resume)
		}
	})
	return router, err
}

// run routes changes until ctx ends or they cannot be read.
func (router *Router) run(ctx context.Context, topicsOf func(context.Context, Change) []string) {
	feed := router.resource.Follow(Scope{Key: router.resource.prefix}, router.routed.Load())
	defer feed.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case <-feed.Ready():
		}
		changes, err := feed.Read(ctx)
		if err != nil {
			return
		}
		for _, c := range changes {
			_ = router.ring.Publish(c.entry(topicsOf(ctx, c))) // a feed's revisions always ascend
			router.routed.Store(c.Rev)
		}
	}
}

// Follow returns a feed that has all the changes in scope after the given
// revision that touch topic. It may have others too.
func (router *Router) Follow(scope Scope, topic string, after int64) *Feed {
	return router.resource.newFeed(scope, router.ring, topic, after, router.horizon)
}

func (router *Router) horizon() int64 {
	published := router.resource.engine.published.Load()
	if routed := router.routed.Load(); routed < router.resource.LastRev() {
		return routed
	}
	return published
}
