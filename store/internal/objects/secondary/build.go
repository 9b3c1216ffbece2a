package secondary

import (
	"context"

	"github.com/logbook/logbook/store/internal/base/pipeline"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// build is a scan that makes postings. It runs beside the indexer, so that watchers do not wait for it.
type build struct {
	backlog map[string]entry // by key, the latest change that the indexer has seen meanwhile
}

// withPostings waits until the postings have every change through rev, and calls use
// with them and the revision that they describe. It reports whether it did.
func (ix *indexer) withPostings(ctx context.Context, rev int64, use func(p *postings, through int64)) bool {
	// The indexer sees only this resource's revisions. If rev is above the last of them, that is enough.
	rev = min(rev, ix.Resource.LastRev())
	for firstTry := true; ; firstTry = false {
		changed := ix.changed.Next()
		ix.mu.RLock()
		ready := ix.postings != nil && ix.through >= max(rev, ix.validFrom)
		absent := ix.postings == nil && ix.building == nil
		if ready {
			use(ix.postings, ix.through)
		}
		ix.mu.RUnlock()

		switch {
		case ready:
			return true
		case absent && firstTry:
			ix.startBuild()
			continue
		case absent: // the build has failed
			return false
		}
		select {
		case <-changed:
		case <-ix.lifetime.Done():
			return false
		case <-ctx.Done():
			return false
		}
	}
}

func (ix *indexer) startBuild() {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	if ix.postings != nil || ix.building != nil {
		return
	}
	// With mu held, each change comes either before the scan or after the backlog has begun.
	b := &build{backlog: map[string]entry{}}
	_, err := ix.Engine.Tasks().Go(ix.lifetime, func(ctx context.Context) { ix.runBuild(ctx, b) })
	if err == nil {
		ix.building = b
	}
}

func (ix *indexer) runBuild(ctx context.Context, b *build) {
	built, err := ix.scan(ctx)
	ix.update(func() {
		if ix.building != b { // the indexer has skipped changes since
			return
		}
		ix.building = nil
		if err != nil { // the handle or the store has been closed
			return
		}
		for _, e := range b.backlog {
			built.apply(e)
		}
		ix.postings, ix.validFrom = built, ix.Resource.LastRev()
	})
	ix.built.Raise()
}

func (ix *indexer) scan(ctx context.Context) (*postings, error) {
	built := newPostings(len(ix.Indexes))
	inserting := pipeline.Start(built.apply)
	defer inserting.Wait()
	for r, err := range ix.Engine.ScanLive(ctx, mvcc.Scope{Key: ix.Resource.Prefix()}) {
		if err != nil {
			return nil, err
		}
		inserting.Send(ix.entryOf(ctx, r, false))
	}
	return built, nil
}
