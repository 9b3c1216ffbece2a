package mvcc

import (
	"context"
	"iter"
	"math"
	"runtime"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/parallel"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc/keyindex"
)

// chunkKeys is how many keys a long read visits before it lets writers in.
const chunkKeys = 512

// Get returns the record that key has at the head, or nil. The head must have reached minRev.
func (e *Engine) Get(ctx context.Context, key string, minRev int64) (_ *record.Record, head int64, _ error) {
	if err := e.CatchUp(ctx); err != nil {
		return nil, 0, err
	}
	r, head := e.PeekWithHead(key)
	if minRev > head {
		return nil, 0, errs.TooNew(minRev, head)
	}
	return r, head, nil
}

// Peek is Get for a writer. It does not catch up, as the commit checks the revision.
func (e *Engine) Peek(key string) *record.Record {
	r, _ := e.PeekWithHead(key)
	return r
}

// PeekWithHead also returns the revision at which it has looked.
func (e *Engine) PeekWithHead(key string) (_ *record.Record, head int64) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.index.Chain(key).Live(), e.state.Head
}

// VisitReplacedSince calls visit, with the engine's lock held, with the key of each update and
// deletion after rev. It reports false if that history is compacted, or too long to hold the lock for.
func (e *Engine) VisitReplacedSince(rev int64, visit func(key string)) bool {
	const maxChanges = 1 << 15
	e.mu.RLock()
	defer e.mu.RUnlock()
	return rev >= e.state.Floor && e.index.VisitReplacedSince(rev, maxChanges, visit)
}

// IsLive reports whether rev is the current revision of key.
func (e *Engine) IsLive(key string, rev int64) bool {
	return e.Peek(key).Revision() == rev
}

// GetAt yields the records that the keys had at rev, leaving out absent ones.
func (e *Engine) GetAt(ctx context.Context, rev int64, keys ...string) iter.Seq2[*record.Record, error] {
	return func(yield func(*record.Record, error) bool) {
		c, unread := chunk{rev: rev}, keys
		collect := func() {
			for room := true; room && len(unread) > 0; unread = unread[1:] {
				room = c.add(e.index.Chain(unread[0]))
			}
		}
		for more := true; more; {
			more = e.yieldChunk(ctx, &c, yield, collect) && len(unread) > 0
		}
	}
}

// Scan yields, in key order, the records in scope at rev whose keys are not
// below start. If the caller expects to stop early, want says after how many.
func (e *Engine) Scan(ctx context.Context, scope Scope, start string, rev int64, want int) iter.Seq2[*record.Record, error] {
	if want <= 0 || want > chunkKeys {
		want = chunkKeys
	}
	return func(yield func(*record.Record, error) bool) {
		c, yielder := chunk{rev: rev}, parallel.NewYielder()
		for from, size, more := start, want, true; more; size = min(2*size, chunkKeys) {
			if !e.yieldChunk(ctx, &c, yield, func() { from, more = e.walkWhile(scope, from, rev, size, c.add) }) {
				return
			}
			yielder.Yield()
		}
	}
}

// ScanLive yields, in key order, the records in scope, each as it is when the scan comes to it.
// That is no snapshot, so compaction cannot overtake it. A caller who then applies the changes
// made since the scan began has the exact state.
func (e *Engine) ScanLive(ctx context.Context, scope Scope) iter.Seq2[*record.Record, error] {
	return func(yield func(*record.Record, error) bool) {
		for from, more := "", true; more; runtime.Gosched() {
			if err := e.tasks.CheckOpen(ctx); err != nil {
				yield(nil, err)
				return
			}
			live := chunk{rev: math.MaxInt64}
			e.mu.RLock()
			from, more = e.walkWhile(scope, from, live.rev, chunkKeys, live.add)
			e.mu.RUnlock()
			for _, r := range live.records {
				if !yield(r, nil) {
					return
				}
			}
		}
	}
}

// walk visits the chains in scope among the next limit, and returns where to
// go on. The caller holds mu.
func (e *Engine) walk(scope Scope, start string, limit int, visit func(*keyindex.Chain)) (next string, more bool) {
	return e.walkWhile(scope, start, keyindex.AnyRevision, limit, func(chain *keyindex.Chain) bool {
		visit(chain)
		return true
	})
}

// walkWhile is walk that also stops after a visit that returns false, and may pass over chains that are absent at rev.
func (e *Engine) walkWhile(scope Scope, start string, rev int64, limit int, visit func(*keyindex.Chain) bool) (next string, more bool) {
	if scope.Single {
		if start <= scope.Key && scope.Contains(scope.Key) {
			visit(e.index.Chain(scope.Key))
		}
		return "", false
	}
	for chain := range e.index.ChainsAt(rev, scope.Key, start) {
		if scope.endsBefore(chain.Key()) {
			break
		}
		if limit == 0 {
			return chain.Key(), true
		}
		limit--
		if (scope.Name == "" || scope.Contains(chain.Key())) && !visit(chain) {
			limit = 0
		}
	}
	return "", false
}

// chunk is some records of the snapshot at rev. A reader who stalls keeps them
// in memory even after compaction, so a chunk is bounded in bytes too.
type chunk struct {
	rev     int64
	records []*record.Record // nil where the version is an old one, still to be read
	oldRevs []int64
	bytes   int // of records
}

// add takes the chain's version at c.rev, and reports whether there is room for more.
func (c *chunk) add(chain *keyindex.Chain) bool {
	switch version := chain.At(c.rev); version {
	case 0:
	case chain.Live().Revision():
		c.records = append(c.records, chain.Live())
		c.bytes += chain.Live().Size()
	default:
		c.records = append(c.records, nil)
		c.oldRevs = append(c.oldRevs, version)
	}
	return c.bytes < record.PageBytes
}

// yieldChunk empties c, runs collect on the index, and yields what that found,
// reading old versions from the log as it comes to them. It reports whether to go on.
func (e *Engine) yieldChunk(ctx context.Context, c *chunk, yield func(*record.Record, error) bool, collect func()) bool {
	clear(c.records)
	c.records, c.oldRevs, c.bytes = c.records[:0], c.oldRevs[:0], 0
	err := e.viewAt(ctx, c.rev, collect)
	if err != nil {
		yield(nil, err)
		return false
	}
	var old []*record.Record
	unread := c.oldRevs
	for _, r := range c.records {
		if r == nil && len(old) == 0 {
			old, err = e.readPage(unread)
			if err != nil {
				yield(nil, e.explainReadError(err, c.rev))
				return false
			}
			unread = unread[len(old):]
		}
		if r == nil {
			r, old = old[0], old[1:]
		}
		if !yield(r, nil) {
			return false
		}
	}
	return true
}

// readPage returns the first of the records at revs, up to [record.PageBytes]. A log
// stops there only if it has to fetch them; it returns all that it has in memory.
func (e *Engine) readPage(revs []int64) ([]*record.Record, error) {
	records, err := e.log.Read(revs)
	bytes := 0
	for i, r := range records {
		if bytes >= record.PageBytes {
			clear(records[i:])
			return records[:i], err
		}
		bytes += r.Size()
	}
	return records, err
}

// CheckRevision returns why rev cannot be read at, or nil.
func (e *Engine) CheckRevision(ctx context.Context, rev int64) error {
	return e.viewAt(ctx, rev, func() {})
}

// viewAt runs view with mu held, if the index can still answer for rev.
func (e *Engine) viewAt(ctx context.Context, rev int64, view func()) error {
	if err := e.tasks.CheckOpen(ctx); err != nil {
		return err
	}
	e.mu.RLock()
	defer e.mu.RUnlock()
	switch {
	case rev > e.state.Head:
		return errs.TooNew(rev, e.state.Head)
	case rev < e.state.Floor:
		return errs.Expired(rev, e.state.Floor)
	}
	view()
	return nil
}

// explainReadError turns a failed read of the log into a 410 if compaction has overtaken it.
func (e *Engine) explainReadError(err error, rev int64) error {
	if floor := e.State().Floor; rev < floor {
		return errs.Expired(rev, floor)
	}
	return err
}
