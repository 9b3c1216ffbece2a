package mvcc

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc/keyindex"
)

// groupBuilder gathers the transactions of one commit group.
type groupBuilder struct {
	group       *record.Group
	time        int64
	size        int64 // of the database, with the group so far
	writingTxns int   // the transactions that change something

	// What the group has written so far. They are nil in a group of one.
	live map[string]*record.Record // nil for a key that it has deleted
	meta map[string]record.Meta
}

// buildGroup accepts or refuses each request in order, and numbers the changes of those accepted.
func (e *Engine) buildGroup(requests []*request) groupBuilder {
	now, err := e.tasks.ReadClock()
	if err := cmp.Or(e.lastingFailure(), err); err != nil {
		failAll(requests, err)
		return groupBuilder{}
	}
	b := groupBuilder{time: now.UnixMicro()}
	e.wakeCompactorIfClockWentBack(b.time)
	if len(requests) > 1 {
		b.live, b.meta = make(map[string]*record.Record, len(requests)), map[string]record.Meta{}
	}

	e.mu.RLock()
	defer e.mu.RUnlock()
	b.group = &record.Group{State: e.state, Records: make([]*record.Record, 0, len(requests))}
	b.group.Seq++
	live, history := e.sizes()
	b.size = live + history

	for _, r := range requests {
		r.rev, r.err = 0, nil // a shared log may have had it checked before
		if r.txn.skipChanged {
			r.txn.Ops = slices.DeleteFunc(r.txn.Ops, func(op Op) bool { return e.liveAfter(op.Key, &b).Revision() != op.Expect })
		}
		switch {
		case r.txn.skipChanged && len(r.txn.Ops) == 0, !e.preconditionsMet(&r.txn, &b):
			r.err = ErrConflict
		case r.cost.grows && !r.txn.IgnoreSizeLimit && b.size+e.footprintOf(r.cost) > e.config.SizeLimit:
			r.err = errOverSizeLimit
		default:
			e.addToGroup(&b, r)
			b.size += e.footprintOf(r.cost)
			if r.cost.grows && !r.txn.IgnoreSizeLimit && e.refusal.Load() != nil {
				e.refusal.Store(nil)
			}
		}
	}
	return b
}

// PreconditionsMet reports whether every key is as txn expects at the head, which it returns.
func (e *Engine) PreconditionsMet(txn Txn) (head int64, met bool) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.state.Head, e.preconditionsMet(&txn, &groupBuilder{})
}

// preconditionsMet reports whether every key is as txn expects, after the group so far.
func (e *Engine) preconditionsMet(txn *Txn, b *groupBuilder) bool {
	for _, op := range txn.Ops {
		if e.liveAfter(op.Key, b).Revision() != op.Expect {
			return false
		}
	}
	for _, op := range txn.Meta {
		m, inGroup := b.meta[op.Expect.Key]
		if !inGroup {
			m = e.meta.Get(op.Expect.Key)
		}
		if !bytes.Equal(m.Value, op.Expect.Value) {
			return false
		}
	}
	for _, resource := range txn.Idle.Resources {
		if resource.LastRev() > txn.Idle.Since || b.changes(resource) {
			return false
		}
	}
	return txn.Unchanged == nil || e.isUnchanged(*txn.Unchanged, b)
}

func (b *groupBuilder) changes(resource *Resource) bool {
	for key := range b.live {
		if resource.Contains(key) {
			return true
		}
	}
	return false
}

// isUnchanged reports whether the range is as it was, after the group so far.
func (e *Engine) isUnchanged(r Range, b *groupBuilder) bool {
	unchanged := r.Rev >= e.state.Floor // or the index may have forgotten a deletion
	e.walkWhile(r.Scope, r.Start, r.Rev, math.MaxInt, func(chain *keyindex.Chain) bool {
		unchanged = unchanged && (chain == nil || chain.LastRev() <= r.Rev)
		return unchanged
	})
	for key := range b.live {
		unchanged = unchanged && (key < r.Start || !r.Scope.Contains(key))
	}
	return unchanged
}

// liveAfter returns the record of key after the group so far; nil if it is absent.
func (e *Engine) liveAfter(key string, b *groupBuilder) *record.Record {
	if r, inGroup := b.live[key]; inGroup {
		return r
	}
	return e.index.Chain(key).Live()
}

func (e *Engine) addToGroup(b *groupBuilder, r *request) {
	before, metaBefore := b.group.State, len(b.group.Meta)
	for _, op := range r.txn.Ops {
		if op.Action != Check {
			e.addRecord(b, op)
		}
	}
	for _, op := range r.txn.Meta {
		if op.writes() {
			b.addMeta(op)
		}
	}
	b.group.Floor = max(b.group.Floor, r.txn.floor)
	if b.group.State != before || len(b.group.Meta) > metaBefore {
		b.writingTxns++
	}
	r.rev = b.group.Head
}

func (e *Engine) addRecord(b *groupBuilder, op Op) {
	b.group.Head++
	r := &record.Record{Rev: b.group.Head, PrevRev: op.Expect, Time: b.time, Key: op.Key, Deleted: op.Action == Delete}
	var live *record.Record
	if op.Action == Put {
		r.Value, r.Expiry, live = op.Value, op.Expiry, r
		if e.keepsLineage.Load() {
			r.Follow(e.liveAfter(op.Key, b), op.Lease)
		}
	}
	b.group.Records = append(b.group.Records, r)
	if b.live != nil {
		b.live[op.Key] = live
	}
}

func (b *groupBuilder) addMeta(op MetaOp) {
	m := record.Meta{Key: op.Expect.Key}
	if len(op.Value) > 0 {
		m.Value = op.Value
	}
	b.group.Meta = append(b.group.Meta, m)
	if b.meta != nil {
		b.meta[m.Key] = m
	}
}
