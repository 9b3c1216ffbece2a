package mvcc

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A transaction that has listed must check each later change of that resource against its selectors. That runs
// a user's code, so the committer cannot do it: it only requires, by Txn.Idle, that there be no change that has not
// been checked. Steady writes or expiry would defeat that for ever, so they pause while such a transaction commits.
//
// A pause is no lock. It ends after maxPause regardless, and only the commit decides.
const maxPause = 2 * time.Second

// pauser lets one transaction at a time pause the writers of some resources.
type pauser struct {
	slot    chan struct{} // held during a pause
	current atomic.Pointer[pause]
}

type pause struct {
	resources []*Resource
	ended     chan struct{}
}

type pauseKey struct{}

// Pause holds up the writes of the resources that txn needs to be idle, until resume is called. Those
// made with the context that it returns go on: txn itself, and what makes room for it.
func (e *Engine) Pause(ctx context.Context, txn Txn) (_ context.Context, resume func(), _ error) {
	cost, err := txn.validate(e.config.ObjectLimit, e.queue.capacity, e.lineageBytes())
	if err != nil {
		return nil, nil, err
	}
	if err := e.expirer.throttle(ctx, cost.expiring); err != nil { // now, as expiry is about to pause too
		return nil, nil, err
	}
	p := &e.pauser
	select {
	case p.slot <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	begun := &pause{txn.Idle.Resources, make(chan struct{})}
	p.current.Store(begun)
	end := sync.OnceFunc(func() {
		p.current.Store(nil)
		close(begun.ended)
		<-p.slot
	})
	lapse := time.AfterFunc(maxPause, end) // real time: a test's clock may never be stepped
	return context.WithValue(ctx, pauseKey{}, begun), func() {
		lapse.Stop()
		end()
	}, nil
}

// awaitTurn returns once expiry has kept up with txn, and the pause that holds it up has ended. It does not wait for the next pause.
func (e *Engine) awaitTurn(ctx context.Context, txn *Txn, expiring int) error {
	if current := e.pauser.current.Load(); current != nil && ctx.Value(pauseKey{}) == current {
		return nil
	}
	if err := e.expirer.throttle(ctx, expiring); err != nil {
		return err
	}
	current := e.pauser.current.Load()
	if current == nil || !slices.ContainsFunc(txn.Ops, current.holdsUp) {
		return nil
	}
	select {
	case <-current.ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *pause) holdsUp(op Op) bool {
	return op.Action != Check && slices.ContainsFunc(p.resources, func(r *Resource) bool { return r.Contains(op.Key) })
}
