package object

import (
	"context"
	"errors"

	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/record"
)

// Plan makes one write from what it reads.
type Plan func(*Latest) (Write, error)

// Latest is what a plan reads through.
type Latest struct {
	ctx    context.Context
	engine *engine.Engine
	// The last read, on which the plan's answer rests.
	key string
	rev int64
}

// Context returns the context of the write.
func (l *Latest) Context() context.Context {
	return l.ctx
}

// Read returns the record at key, or nil.
func (l *Latest) Read(key string) (*record.Record, error) {
	r := l.engine.Peek(key)
	l.key, l.rev = key, r.Revision()
	return r, nil
}

// Swap plans a write and commits it, until nobody comes between the two.
//
// On a shared log the plan may read what another replica has since replaced. A
// commit finds that out, so only an answer with no commit costs a look at the log.
func (s *Store) Swap(ctx context.Context, plan Plan) (Write, error) {
	for caughtUp := false; ; {
		if err := s.engine.Writable(ctx); err != nil {
			return Write{}, err
		}
		read := &Latest{ctx: ctx, engine: s.engine}
		w, err := plan(read)
		if err == nil && w.Changes() {
			if err := s.commit(ctx, w); !errors.Is(err, engine.ErrConflict) {
				return w, err
			}
			continue
		}
		if !caughtUp && read.key != "" {
			stale, err := s.engine.IsStale(ctx, read.key, read.rev)
			if err != nil {
				return Write{}, err
			}
			if caughtUp = true; stale {
				continue
			}
		}
		if err != nil {
			return Write{}, err
		}
		return w, Committed(0, w)
	}
}

func (s *Store) commit(ctx context.Context, w Write) error {
	rev, err := s.engine.Commit(ctx, engine.Txn{Ops: []engine.Op{w.Op}})
	if err != nil {
		return err
	}
	return Committed(rev, w)
}
