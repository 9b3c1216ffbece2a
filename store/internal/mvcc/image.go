package mvcc

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc/keyindex"
)

// BackupKey is the metadata entry that marks a database as a backup.
const BackupKey = "backup"

var errBackup = errors.New("it is a backup, and writes to it would reuse versions: restore it, or open it read-only")

// Extent is how much an image includes.
type Extent bool

// The extents.
const (
	WithHistory Extent = true
	LiveOnly    Extent = false
)

// WithImage calls use with an image of the present state. Writes go on meanwhile,
// but unless the log is shared, no history is freed until it returns.
func (e *Engine) WithImage(ctx context.Context, extent Extent, use func(record.Image) error) error {
	if err := e.CatchUp(ctx); err != nil {
		return err
	}
	if err := e.compactor.pause(ctx); err != nil {
		return err
	}
	resume := sync.OnceFunc(e.compactor.resume)
	defer resume()
	if err := e.tasks.CheckOpen(ctx); err != nil {
		return err
	}

	e.mu.Lock()
	image := record.Image{State: e.state, Meta: e.meta.Snapshot()}
	e.mu.Unlock()
	if extent == LiveOnly {
		image.Floor = image.Head
	}
	revs := e.versionsAt(image.Floor)
	for rev := image.Floor + 1; rev <= image.Head; rev++ {
		revs = append(revs, rev)
	}
	if e.shared == nil {
		image.Records = e.recordsAt(ctx, revs)
		return use(image)
	}

	// A reload needs the compactor's lock, and must not wait for a backup. Holding
	// the records does as well as the lock, since they are in memory.
	records, err := e.shared.Read(revs)
	if err != nil {
		return err
	}
	resume()
	image.Records = e.whileOpen(ctx, records)
	return use(image)
}

// whileOpen yields the records, and fails once ctx ends or the engine closes.
func (e *Engine) whileOpen(ctx context.Context, records []*record.Record) iter.Seq2[*record.Record, error] {
	return func(yield func(*record.Record, error) bool) {
		for _, r := range records {
			if err := e.tasks.CheckOpen(ctx); err != nil {
				yield(nil, err)
				return
			}
			if !yield(r, nil) {
				return
			}
		}
	}
}

// versionsAt returns, ascending, the revision that each key had at rev. The
// floor may pass rev, so the caller must have paused the compactor.
func (e *Engine) versionsAt(rev int64) (revs []int64) {
	for start, more := "", true; more; {
		e.mu.RLock()
		start, more = e.walk(Scope{}, start, chunkKeys, func(chain *keyindex.Chain) {
			if version := chain.At(rev); version != 0 {
				revs = append(revs, version)
			}
		})
		e.mu.RUnlock()
	}
	slices.Sort(revs)
	return revs
}

func (e *Engine) recordsAt(ctx context.Context, revs []int64) iter.Seq2[*record.Record, error] {
	return func(yield func(*record.Record, error) bool) {
		for unread := revs; len(unread) > 0; {
			records, err := e.log.Read(unread[:min(len(unread), chunkKeys)])
			if err := cmp.Or(e.tasks.CheckOpen(ctx), err); err != nil {
				yield(nil, err)
				return
			}
			for _, r := range records {
				if !yield(r, nil) {
					return
				}
			}
			unread = unread[len(records):]
		}
	}
}
