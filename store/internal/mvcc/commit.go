package mvcc

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
)

// Commit runs txn and returns the head just after it, which is the revision of
// its last change.
//
// One goroutine at a time has the role of committer. A writer that finds the role
// free takes it, and so waits for no other goroutine and no timer. Writers that come
// meanwhile queue up, and form the next group. A group goes through these steps:
//
//  1. on disk, reserve room for the group, and refuse the transactions that find none;
//  2. check each transaction against the index and those before it, and number its changes;
//  3. append the group to the log, which makes it durable (on disk, by one sync of the
//     journal: see Append in log/disk/log.go);
//  4. apply it to the index, which makes all of it visible at once;
//  5. publish it on the rings of its resources, which wakes their watchers;
//  6. answer its writers.
//
// So nothing is seen before it is durable, and a watcher or a writer that has
// heard of a change can read it. On a shared log, steps 4 and 5 run in follower.go.
//
// A transaction that does not fit under the size limit starts again once makeRoom has made room.
// For one that does not fit on the disk, makeRoomOnDisk does that.
func (e *Engine) Commit(ctx context.Context, txn Txn) (_ int64, err error) {
	defer e.commits.finish(e.commits.commitTimes.Start(), &err)
	if err := e.CheckWritable(ctx); err != nil {
		return 0, err
	}
	cost, err := txn.validate(e.config.ObjectLimit, e.queue.capacity, e.lineageBytes())
	if err != nil {
		return 0, err
	}
	if err := e.awaitTurn(ctx, &txn, cost.expiring); err != nil {
		return 0, err
	}
	for {
		compactionsBefore := e.compactor.rounds.Load()
		req := &request{txn: txn, cost: cost}
		rev, err := e.submit(ctx, req)
		switch {
		case errors.Is(err, errOverSizeLimit):
			err = e.makeRoom(ctx, e.footprintOf(cost))
		case log.IsNoRoom(err):
			err = e.makeRoomOnDisk(ctx, &txn, req.demand(), err, compactionsBefore)
		default:
			return rev, err
		}
		if err != nil {
			return 0, notStored(err)
		}
	}
}

// notStored turns a failure to make room into the error of the write, whose own outcome is never unknown.
func notStored(err error) error {
	if errors.Is(err, errs.ErrUnknownOutcome) {
		return errs.Unavailable(errors.New("the write was not stored, as no room could be made for it: " + err.Error()))
	}
	return err
}

// submit commits r as the committer, or has the committer do it.
func (e *Engine) submit(ctx context.Context, r *request) (int64, error) {
	isCommitter, err := e.queue.join(r, e.config.QueueLimit)
	if err != nil {
		return 0, err
	}
	if !isCommitter {
		return e.await(ctx, r)
	}
	if e.shared != nil { // in another goroutine, so that ctx can end the wait for the network
		r.done = make(chan struct{})
		go e.commitQueued([]*request{r})
		return e.await(ctx, r)
	}
	e.commitGroup([]*request{r})
	// Those who came meanwhile get a goroutine as their committer, so that this writer can return.
	queued := e.queue.next()
	if queued != nil {
		go e.commitQueued(queued)
	}
	return r.rev, r.err
}

// await waits for the committer to answer r.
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
		r.abandoned.Store(true)
		return 0, errs.UnknownOutcome(ctx.Err())
	}
}

// commitQueued commits groups until the queue is empty.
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

// commitGroup is steps 1 to 5 of [Engine.Commit].
func (e *Engine) commitGroup(requests []*request) {
	defer e.containPanic(requests)
	admitted := e.reserveOnDisk(requests)
	b := e.buildGroup(admitted)
	if err := e.appendToLog(b); err != nil {
		failAll(requests, err)
	} else if b.writingTxns > 0 {
		e.applyAndPublish(b.group)
	}
}

// containPanic is deferred around a commit, so that the role of committer is
// always passed on. The index may be behind the log then, so all writing stops.
func (e *Engine) containPanic(requests []*request) {
	cause := recover()
	if cause == nil {
		return
	}
	err := fmt.Errorf("a commit panicked: %v", cause)
	e.failure.Store(new(errs.Unavailable(fmt.Errorf("writes are refused until the database is reopened: %w", err))))
	failAll(requests, errs.UnknownOutcome(err))
	e.tasks.Reporter().Error("the database refuses writes until it is reopened", err, "stack", string(debug.Stack()))
}

func (e *Engine) appendToLog(b groupBuilder) error {
	if b.writingTxns == 0 {
		return nil
	}
	began := time.Now()
	if err := e.log.Append(b.group); err != nil {
		return err
	}
	e.commits.add(b.writingTxns, time.Since(began))
	return nil
}

// failAll overwrites conflicts too, as a conflict may be with a transaction of the same failed group.
func failAll(requests []*request, err error) {
	for _, r := range requests {
		r.rev, r.err = 0, err
	}
}

// applyAndPublish makes a durable group visible, and then tells watchers. Calls do not overlap.
func (e *Engine) applyAndPublish(g *record.Group) {
	for _, resource := range e.apply(g) {
		resource.publish()
	}
	e.published.Store(g.Head)
}

// apply puts g in the index, and returns the resources that have changes to publish.
func (e *Engine) apply(g *record.Group) (touched []*Resource) {
	e.mu.Lock()
	defer e.mu.Unlock()

	for _, rec := range g.Records {
		change := Change{Record: rec, Prev: e.index.Apply(rec)}
		e.releaseReplaced(change.Prev)
		for resource := range e.resourcesOf(rec.Key) {
			resource.noteChange(change)
			if len(resource.unpublished) == 1 {
				touched = append(touched, resource)
			}
		}
		e.expirer.wakeIfSooner(rec.Expiry)
	}
	for _, m := range g.Meta {
		e.meta.Apply(m)
	}
	if len(g.Meta) > 0 {
		e.noteMetadata()
	}
	e.state = g.State
	if !e.historyFits(e.index.Totals(), e.historyLimits(0)) {
		e.compactor.wake.Raise()
	}
	return touched
}
