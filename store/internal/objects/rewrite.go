package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// MarkEncrypted notes in the catalogue that the open resource at prefix is about to be written encrypted.
func (s *Store) MarkEncrypted(ctx context.Context, prefix string) error {
	return s.catalogue.MarkEncrypted(ctx, prefix)
}

// RewriteStale stores again each object under prefix that t calls stale, and returns how many
// it did. It needs no codec, and keeps each deadline. An object that is written meanwhile is
// left as its writer made it. One that cannot be read or stored does not stop the others.
func (s *Store) RewriteStale(ctx context.Context, prefix string, t Transformer) (rewritten int, _ error) {
	if err := s.engine.CatchUp(ctx); err != nil {
		return 0, err
	}
	w := rewriter{store: s, transformer: guardedTransformer{t}}
	for r, err := range s.engine.ScanLive(ctx, mvcc.Scope{Key: prefix}) {
		if err == nil {
			err = w.add(ctx, r)
		}
		if err != nil {
			return w.rewritten, err
		}
	}
	if err := w.flush(ctx); err != nil || w.skipped == 0 {
		return w.rewritten, err
	}
	return w.rewritten, fmt.Errorf("%d under %q could not be rewritten, such as %w", w.skipped, prefix, w.firstCause)
}

type rewriter struct {
	store       *Store
	transformer Transformer

	batch      []mvcc.Op
	batchBytes int

	rewritten, skipped int
	firstCause         error
}

func (w *rewriter) add(ctx context.Context, r *record.Record) error {
	plain, stale, err := w.transformer.FromStorage(ctx, r.Key, r.Value)
	if err != nil {
		w.skip(r.Key, err)
	}
	if err != nil || !stale {
		return nil
	}
	value, err := w.transformer.ToStorage(ctx, r.Key, plain)
	if err != nil { // the fault is the key's, and would be the same for every object
		return err
	}
	w.batch = append(w.batch, mvcc.Op{Action: mvcc.Put, Key: r.Key, Expect: r.Rev, Value: value, Expiry: r.Expiry, Lease: r.LineageOrImplied().Lease})
	w.batchBytes += len(r.Key) + len(value)
	if len(w.batch) < batchOps && w.batchBytes < batchBytes {
		return nil
	}
	return w.flush(ctx)
}

func (w *rewriter) flush(ctx context.Context) error {
	batch := w.batch
	w.batch, w.batchBytes = nil, 0
	committed, err := w.store.commitInParts(ctx, batch, func(op mvcc.Op, err error) error {
		if !errors.Is(err, mvcc.ErrConflict) {
			w.skip(op.Key, err)
		}
		return nil
	})
	w.rewritten += committed
	return err
}

func (w *rewriter) skip(key string, cause error) {
	w.skipped++
	w.firstCause = cmp.Or(w.firstCause, fmt.Errorf("%q: %w", key, cause))
}
