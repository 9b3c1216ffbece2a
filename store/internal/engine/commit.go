package engine

import (
	"bytes"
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
// heard of a change can read it.
func (e *Engine) Commit(ctx context.Context, txn Txn) (int64, error) {
	if err := e.Writable(ctx); err != nil {
		return 0, err
	}
	cost, err := txn.validate(e.config.ObjectLimit)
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
		e.commitGroup(group)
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
	if d.writers == 0 {
		return
	}
	began := time.Now()
	if err := e.log.Append(d.group); err != nil {
		// The refusals go too: they may rest on transactions that did not happen.
		for _, r := range requests {
			r.rev, r.err = 0, err
		}
		return
	}
	touched := e.apply(d, time.Since(began))
	for _, resource := range touched {
		resource.publish()
	}
	e.published.Store(d.group.Head)
}

// draft is a group in the making.
type draft struct {
	group   *record.Group
	time    int64
	size    int64 // of the database, with the group so far
	writers int   // the transactions that changed something

	// What the group has written so far. They are nil in a group of one.
	revs map[string]int64
	meta map[string]record.Meta
}

func (e *Engine) check(requests []*request) draft {
	d := draft{time: e.Now().UnixMicro()}
	if len(requests) > 1 {
		d.revs, d.meta = make(map[string]int64, len(requests)), map[string]record.Meta{}
	}

	e.mu.RLock()
	defer e.mu.RUnlock()
	d.group = &record.Group{State: e.state, Records: make([]*record.Record, 0, len(requests))}
	d.group.Seq++
	totals := e.index.Totals()
	d.size = totals.LiveBytes + totals.HistoryBytes + e.meta.Bytes()

	for _, r := range requests {
		switch {
		case !e.holds(&r.txn, &d):
			r.err = ErrConflict
		case r.cost.grows && !r.txn.Essential && d.size+int64(r.cost.bytes) > e.config.SizeLimit:
			r.err = problem.Full(d.size, int64(r.cost.bytes), e.config.SizeLimit)
			e.compactor.pressure.raise()
		default:
			d.add(r)
		}
	}
	return d
}

// Holds reports whether every key is now as txn expects.
func (e *Engine) Holds(txn Txn) bool {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.holds(&txn, &draft{})
}

// holds reports whether every key is as txn expects, after the draft so far.
func (e *Engine) holds(txn *Txn, d *draft) bool {
	for _, op := range txn.Ops {
		rev, drafted := d.revs[op.Key]
		if !drafted {
			rev = e.index.Chain(op.Key).Live().Revision()
		}
		if rev != op.Expect {
			return false
		}
	}
	for _, op := range txn.Meta {
		m, drafted := d.meta[op.Expect.Key]
		if !drafted {
			m = e.meta.Get(op.Expect.Key)
		}
		if !bytes.Equal(m.Value, op.Expect.Value) || m.Expiry != op.Expect.Expiry {
			return false
		}
	}
	return true
}

func (d *draft) add(r *request) {
	before, metaBefore := d.group.State, len(d.group.Meta)
	for _, op := range r.txn.Ops {
		if op.Action != Check {
			d.addRecord(op)
		}
	}
	for _, op := range r.txn.Meta {
		if op.writes() {
			d.addMeta(op)
		}
	}
	d.group.Floor = max(d.group.Floor, r.txn.floor)
	if d.group.State != before || len(d.group.Meta) > metaBefore {
		d.writers++
	}
	d.size += int64(r.cost.bytes)
	r.rev = d.group.Head
}

func (d *draft) addRecord(op Op) {
	d.group.Head++
	r := &record.Record{Rev: d.group.Head, PrevRev: op.Expect, Time: d.time, Key: op.Key, Deleted: op.Action == Delete}
	var liveRev int64
	if op.Action == Put {
		r.Value, r.Expiry, liveRev = op.Value, op.Expiry, r.Rev
	}
	d.group.Records = append(d.group.Records, r)
	if d.revs != nil {
		d.revs[op.Key] = liveRev
	}
}

func (d *draft) addMeta(op MetaOp) {
	m := record.Meta{Key: op.Expect.Key}
	if len(op.Value) > 0 {
		m.Value, m.Expiry = op.Value, op.Expiry
	}
	d.group.Meta = append(d.group.Meta, m)
	if d.meta != nil {
		d.meta[m.Key] = m
	}
}

// apply makes a durable group visible, and returns the resources that have
// changes to publish.
func (e *Engine) apply(d draft, syncTime time.Duration) (touched []*Resource) {
	e.mu.Lock()
	defer e.mu.Unlock()

	for _, r := range d.group.Records {
		change := Change{Record: r, Prev: e.index.Apply(r)}
		for resource := range e.resourcesOf(r.Key) {
			if first := resource.note(change); first {
				touched = append(touched, resource)
			}
		}
		e.expirer.note(r.Expiry)
	}
	for _, m := range d.group.Meta {
		e.meta.Apply(m)
		e.expirer.note(m.Expiry)
	}
	e.state = d.group.State
	e.commits.add(d.writers, syncTime)
	if e.index.Totals().HistoryBytes > e.historyLimit() {
		e.compactor.pressure.raise()
	}
	return touched
}
