package objects

import (
	"context"
	"errors"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// Plan reads the current state of a key, and returns the write that should follow it.
type Plan func(*PlanReader) (Write, error)

// PlanReader gives a plan the current records.
type PlanReader struct {
	ctx       context.Context
	engine    *mvcc.Engine
	contender contender // queues this writer behind others, if many want its key
	// What the plan read last, and so what its result depends on.
	key       string
	rev, head int64
}

// Head returns the revision at which the last record was read.
func (p *PlanReader) Head() int64 {
	return p.head
}

// Context returns the context of the write.
func (p *PlanReader) Context() context.Context {
	return p.ctx
}

// Read returns the record at key, or nil.
func (p *PlanReader) Read(key string) (*record.Record, error) {
	if _, err := p.contender.awaitTurnIfContended(p.ctx, key); err != nil {
		return nil, err
	}
	r, head := p.engine.PeekWithHead(key)
	p.key, p.rev, p.head = key, r.Revision(), head
	return r, nil
}

// WriteWithRetry plans a write and commits it, retrying on conflict.
//
// On a shared log the plan may read what another replica has since replaced. A commit
// finds that out by itself. A plan that fails or changes nothing has no commit, so then
// the store catches up with the log, once, and plans again if the key has changed.
func (s *Store) WriteWithRetry(ctx context.Context, plan Plan) (Write, error) {
	read := &PlanReader{ctx: ctx, engine: s.engine, contender: contender{contention: &s.contention}}
	defer read.contender.finish()
	for caughtUp := false; ; {
		if err := s.engine.CheckWritable(ctx); err != nil {
			return Write{}, err
		}
		read.key = ""
		w, err := plan(read)
		if err == nil && w.changesObject() {
			err := s.commit(ctx, mvcc.Txn{Ops: []mvcc.Op{w.Op}}, w)
			if !errors.Is(err, mvcc.ErrConflict) {
				return w, err
			}
			if err := read.contender.noteConflict(ctx, w.Op.Key, w.Op.Key); err != nil {
				return Write{}, err
			}
			continue
		}
		if !caughtUp && read.key != "" {
			stale, err := s.engine.IsStale(ctx, read.key, read.rev)
			if err != nil {
				return Write{}, err
			}
			caughtUp = true
			if stale {
				continue
			}
		}
		if err != nil {
			return Write{}, err
		}
		return w, setVersion(w.Object, w.Op.Expect) // unchanged
	}
}
