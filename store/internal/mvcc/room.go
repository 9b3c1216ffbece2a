package mvcc

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/logbook/logbook/store/internal/base/errs"
)

// Evictor deletes objects that may go when the database is full, such as Events.
type Evictor interface {
	// Evictable returns the records that it could delete, in number and size.
	Evictable(context.Context) (records, bytes int64, err error)
	// Evict deletes records until none is left, or enough says so. enough is asked
	// about those that have been picked and are not yet deleted.
	Evict(ctx context.Context, enough func(records, bytes int64) bool) error
}

type evictors struct {
	mu       sync.Mutex
	byPrefix map[string]Evictor
}

// SetEvictor offers an evictor of the objects at prefix. It replaces any earlier
// one, as two would promise the same room twice.
func (e *Engine) SetEvictor(prefix string, evictor Evictor) {
	e.evictors.mu.Lock()
	defer e.evictors.mu.Unlock()
	e.evictors.byPrefix[prefix] = evictor
}

func (es *evictors) inOrder() (all []Evictor) {
	es.mu.Lock()
	defer es.mu.Unlock()
	for _, prefix := range slices.Sorted(maps.Keys(es.byPrefix)) {
		all = append(all, es.byPrefix[prefix])
	}
	return all
}

// errOverSizeLimit is the committer's answer to a write that does not fit as things are.
var errOverSizeLimit = errors.New("the write would pass the size limit")

// footprint is what so many records, of so many bytes in all, count for against the size limit.
func (e *Engine) footprint(records, bytes int64) int64 {
	return bytes + records*e.config.RecordOverhead
}

func (e *Engine) footprintOf(c cost) int64 {
	return e.footprint(int64(c.writes), int64(c.bytes))
}

// sizes returns the footprint of what compaction cannot free, and of what it can. The caller holds mu.
func (e *Engine) sizes() (live, history int64) {
	t := e.index.Totals()
	return e.footprint(t.Objects+int64(e.meta.Len()), t.LiveBytes+e.meta.Bytes()), e.footprint(t.HistoryRecords, t.HistoryBytes)
}

// shortfall returns how much live data would have to go for needed more to fit.
func (e *Engine) shortfall(needed int64) int64 {
	e.mu.RLock()
	defer e.mu.RUnlock()
	live, _ := e.sizes()
	return live + needed - e.config.SizeLimit
}

// makeRoom frees what can give way to a write with the given footprint: objects
// past their TTL, then those of the evictors, then history. If that would not be
// enough it evicts and compacts nothing, and fails with a 507.
func (e *Engine) makeRoom(ctx context.Context, needed int64) error {
	if err := e.CatchUp(ctx); err != nil { // another replica may have made room
		return err
	}
	for more := true; more && e.shortfall(needed) > 0; {
		var err error
		_, more, err = e.expireSome(ctx, e.tasks.Now())
		if err != nil && !errors.Is(err, ErrConflict) {
			return err
		}
	}
	if err := e.evict(ctx, needed); err != nil {
		return err
	}
	return e.compactAsNeeded(ctx, needed)
}

func (e *Engine) evict(ctx context.Context, needed int64) error {
	if e.shortfall(needed) <= 0 {
		return nil
	}
	all := e.evictors.inOrder()

	// The shortfall is taken second, or an eviction by another writer in between
	// would lower only evictable, and this write would be refused.
	var evictable int64
	for _, evictor := range all {
		records, bytes, err := evictor.Evictable(ctx)
		if err != nil {
			return err
		}
		evictable += e.footprint(records, bytes)
	}
	if short := e.shortfall(needed); short > evictable {
		e.refusal.Store(&refusal{footprint: needed})
		return errs.Full(short+e.config.SizeLimit-needed, needed, e.config.SizeLimit)
	}

	// With no room to spare, each next write would evict again, and compact all history.
	spare := min(e.config.SizeLimit/16, 16<<20)
	for _, evictor := range all {
		err := evictor.Evict(ctx, func(records, bytes int64) bool { return e.shortfall(needed+spare) <= e.footprint(records, bytes) })
		if err != nil {
			return err
		}
	}
	return nil
}
