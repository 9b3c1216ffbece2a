package objects

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/logbook/logbook/store/internal/mvcc"
)

// A transaction that has listed must check each later change of that resource against its selectors. That
// runs a user's code, so the committer cannot do it: it only requires that there be no change that has not
// been checked. Steady writes would defeat that for ever, so they pause while such a transaction commits.
//
// A pause is no lock. It ends after maxPause regardless, and only the commit decides.
const maxPause = 2 * time.Second

// pauser lets one transaction at a time pause the writers of some resources.
type pauser struct {
	slot    chan struct{} // held during a pause
	current atomic.Pointer[pause]
}

type pause struct {
	resources []*mvcc.Resource
	ended     chan struct{}
}

func (p *pauser) begin(ctx context.Context, resources []*mvcc.Resource) (end func(), _ error) {
	select {
	case p.slot <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ended := make(chan struct{})
	p.current.Store(&pause{resources, ended})
	resume := sync.OnceFunc(func() {
		p.current.Store(nil)
		close(ended)
		<-p.slot
	})
	lapse := time.AfterFunc(maxPause, resume) // real time: a test's clock may never be stepped
	return func() {
		lapse.Stop()
		resume()
	}, nil
}

// await returns when the pause that holds up ops has ended, if there is one. It does not wait for the next.
func (p *pauser) await(ctx context.Context, ops []mvcc.Op) error {
	current := p.current.Load()
	if current == nil || !slices.ContainsFunc(ops, current.holdsUp) {
		return nil
	}
	select {
	case <-current.ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *pause) holdsUp(op mvcc.Op) bool {
	return op.Action != mvcc.Check && slices.ContainsFunc(p.resources, func(r *mvcc.Resource) bool { return r.Contains(op.Key) })
}
