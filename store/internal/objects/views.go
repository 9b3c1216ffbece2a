package objects

import (
	"context"
	"iter"
	"time"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/base/tasks"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// The packages above this one take only the view of a store that they need.
// None of the views here can write.

// Tasks is what background work needs: the clock, goroutines that end with the
// store, a place to report failures, and whether the store still takes work.
type Tasks interface {
	Now() time.Time
	ReadClock() (time.Time, error)
	After(time.Duration) <-chan time.Time
	At(time.Time) <-chan time.Time
	Go(context.Context, func(context.Context)) (context.CancelFunc, error)
	Reporter() *tasks.Reporter

	CheckOpen(context.Context) error
	CheckWritable(context.Context) error
	ReadOnly() bool
}

// Metadata reads metadata entries. A [Tx] writes them.
type Metadata interface {
	CatchUp(context.Context) error
	Meta(key string) record.Meta
	ScanMeta(prefix string) iter.Seq[record.Meta]
}

// Records reads objects as the bytes that are stored. [mvcc.Engine] documents the methods.
type Records interface {
	CatchUp(context.Context) error
	State() record.State
	Head(context.Context) (int64, error)
	NotePoll()

	Get(ctx context.Context, key string, minRev int64) (_ *record.Record, head int64, _ error)
	Peek(key string) *record.Record
	GetAt(ctx context.Context, rev int64, keys ...string) iter.Seq2[*record.Record, error]
	Scan(ctx context.Context, scope mvcc.Scope, start string, rev int64, want int) iter.Seq2[*record.Record, error]
	ScanLive(context.Context, mvcc.Scope) iter.Seq2[*record.Record, error]
	Resource(ctx context.Context, prefix string) (*mvcc.Resource, error)
	WithImage(context.Context, mvcc.Extent, func(record.Image) error) error
}

// Tasks returns the view for background work.
func (s *Store) Tasks() Tasks { return s.tasks }

// Metadata returns the view of the metadata entries.
func (s *Store) Metadata() Metadata { return s.engine }

// Records returns the view of the stored bytes.
func (s *Store) Records() Records { return s.engine }

// Directory returns the absolute path of the store's files, or "" if it has none.
func (s *Store) Directory() string { return s.engine.Directory() }

// Locate returns the key prefix of a collection that names none: see [catalogue.Catalogue.Locate].
func (s *Store) Locate(ctx context.Context, d catalogue.Description) (string, error) {
	return s.catalogue.Locate(ctx, d)
}

type engineTasks struct {
	*tasks.Runner
	*mvcc.Engine
}
