package engine

import (
	"bytes"

	"github.com/logbook/logbook/store/internal/problem"
	"github.com/logbook/logbook/store/internal/record"
)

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
		switch r.rev, r.err = 0, nil; {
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
