package engine

import (
	"context"
	"runtime"
	"time"

	"github.com/logbook/logbook/store/internal/problem"
	"github.com/logbook/logbook/store/internal/record"
)

// Commit runs txn and returns the head just after it, which is the revision of
// its last change.
//
// There is one committer at a time. A writer that finds none commits for
// itself, with no hand-over and no timer. Those that come meanwhile queue up,
// and form the next group. A group goes through these steps:
//
//  1. check each transaction against the index and those before it, and number its changes;
//  2. append the group to the log, which makes it durable;
//  3. apply it to the index, which makes all of it visible at once;
//  4. publish it to the rings;
//  5. acknowledge it.
//
// So nothing is seen before it is durable, and a watcher or a writer that has
// heard of a change can read it. On a shared log, steps 3 and 4 are its follower's.
func (e *Engine) Commit(ctx context.Context, txn Txn) (int64, error) {
	if err := e.Writable(ctx); err != nil {
		return 0, err
	}
	cost, err := txn.validate(e.config.ObjectLimit, e.queue.capacity)
	if err != nil {
		return 0, err
	}
	r := &request{txn: txn, cost: cost}
	committer, err := e.queue.join(r, e.config.QueueLimit)
	if err != nil {
		return 0, err
	}
	if !committer {
		return e.await(ctx, r)
	}
	if e.shared != nil { // a wait for the network must be one that ctx can end
		r.done = make(chan struct{})
		go e.commitQueued([]*request{r})
		return e.await(ctx, r)
	}
	e.commitGroup([]*request{r})
	if group := e.queue.next(); group != nil {
		go e.commitQueued(group)
	}
	return r.rev, r.err
}

// Writable returns why a write made with ctx would be refused, or nil.
func (e *Engine) Writable(ctx context.Context) error {
	if err := e.Usable(ctx); err != nil {
		return err
	}
	if e.config.ReadOnly {
		return problem.ReadOnly()
	}
	return e.log.Err()
}

func (e *Engine) await(ctx context.Context, r *request) (int64, error) {
	select {
	case <-r.done:
		return r.rev, r.err
	case <-ctx.Done():
		if e.queue.withdraw(r) {
			return 0, ctx.Err()
		}
	}
	select {
	case <-r.done:
		return r.rev, r.err
	default:
		return 0, problem.UnknownOutcome(ctx.Err())
	}
}

func (e *Engine) commitQueued(group []*request) {
	for ; group != nil; group = e.queue.next() {
		if e.shared != nil {
			group = e.commitShared(group)
		} else {
			e.commitGroup(group)
		}
		for _, r := range group {
			close(r.done)
		}
		if len(group) > 1 {
			runtime.Gosched() // those writers may be about to write again, and can then share the next sync
		}
	}
}

func (e *Engine) commitGroup(requests []*request) {
	d := e.check(requests)
	if err := e.append(d); err != nil {
		refuseAll(requests, err)
	} else if d.writers > 0 {
		e.advance(d.group)
	}
}

func (e *Engine) append(d draft) error {
	if d.writers == 0 {
		return nil
	}
	began := time.Now()
	if err := e.log.Append(d.group); err != nil {
		return err
	}
	e.commits.add(d.writers, time.Since(began))
	return nil
}

// refuseAll replaces earlier refusals too: they may rest on transactions that did not happen.
func refuseAll(requests []*request, err error) {
	for _, r := range requests {
		r.rev, r.err = 0, err
	}
}

// advance makes a durable group visible, and then tells watchers. Calls do not overlap.
func (e *Engine) advance(g *record.Group) {
	for _, resource := range e.apply(g) {
		resource.publish()
	}
	e.published.Store(g.Head)
}

// apply returns the resources that have changes to publish.
func (e *Engine) apply(g *record.Group) (touched []*Resource) {
	e.mu.Lock()
	defer e.mu.Unlock()

	for _, r := range g.Records {
		change := Change{Record: r, Prev: e.index.Apply(r)}
		for resource := range e.resourcesOf(r.Key) {
			if first := resource.note(change); first {
				touched = append(touched, resource)
			}
		}
		e.expirer.note(r.Expiry)
	}
	for _, m := range g.Meta {
		e.meta.Apply(m)
		e.expirer.note(m.Expiry)
	}
	e.state = g.State
	if e.index.Totals().HistoryBytes > e.historyLimit() {
		e.compactor.pressure.raise()
	}
	return touched
}
