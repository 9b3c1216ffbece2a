package store

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/logbook/logbook/cache"
	"github.com/logbook/logbook/store/internal/base/opaque"
	"github.com/logbook/logbook/store/internal/base/tasks"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
)

// Option sets up a DB. Options are not stored: pass them to each Open.
type Option struct {
	optionBox
}

type optionBox = opaque.Box[objects.Option]

// option returns the option that calls apply or, if err is not nil, fails.
func option(apply func(*objects.Config), err error) (o Option) {
	opaque.Set[objects.Option](&o, func(config *objects.Config) error {
		if err == nil {
			apply(config)
		}
		return err
	})
	return o
}

// ReadOnly opens an existing database without altering its directory. Nothing
// expires and nothing is compacted. Readers can share a directory with each
// other, but not with a writer.
func ReadOnly() Option {
	return option(func(c *objects.Config) { c.ReadOnly = true }, nil)
}

// AllowBackup lets a tool open a backup for writing, which is otherwise refused.
// It stays a backup. Never serve clients from one: see [Restore].
func AllowBackup() Option {
	return option(func(c *objects.Config) { c.AllowBackup = true }, nil)
}

// WithMustExist makes [Open] refuse a directory that holds no database, and create
// nothing. The error is an [io/fs.ErrNotExist]. Without it, a mistyped path or a
// volume that was not mounted becomes a new, empty database.
func WithMustExist() Option {
	return option(func(c *objects.Config) { c.MustExist = true }, nil)
}

// WithLockWait makes [Open] wait so long for another DB to close the directory, before
// it fails with [ErrInUse]. It goes on within milliseconds of that, so a new process
// can be started before the old one is stopped. The default is 0.
func WithLockWait(d time.Duration) Option {
	if d < 0 {
		return option(nil, fmt.Errorf("WithLockWait needs 0 or more, not %v", d))
	}
	return option(func(c *objects.Config) { c.LockWait = d }, nil)
}

// WithRetention sets how long a replaced or deleted version is kept, at least,
// if the limits on size allow. The default is 5 minutes.
func WithRetention(age time.Duration) Option {
	return option(func(c *objects.Config) { c.Retention = age }, positive("WithRetention", age))
}

// WithHistoryLimit compacts whenever [Stats.HistoryBytes] passes the limit,
// however young the history is. By default only [WithSizeLimit] bounds it.
func WithHistoryLimit(bytes int64) Option {
	return option(func(c *objects.Config) { c.HistoryLimit = bytes }, positive("WithHistoryLimit", bytes))
}

// WithSizeLimit bounds live objects and history together. History is compacted
// early once it takes three quarters of the room that live objects leave. A write
// that does not fit waits for history to be compacted, and for Events and archived
// objects to be evicted. If that cannot make room it fails with [ErrFull]; deletes
// and compaction still work. The default is 8 GiB.
func WithSizeLimit(bytes int64) Option {
	return option(func(c *objects.Config) { c.SizeLimit = bytes }, positive("WithSizeLimit", bytes))
}

// WithFileSizeLimit bounds the files in the database's directory together, as if
// they had a volume of that size to themselves. History is compacted early to stay within
// it. If that is not enough, a write that grows the data fails with [ErrFull]; deletes
// and compaction still work. Nothing is evicted: use [WithSizeLimit] for that.
//
// The copy that [DB.Shrink] makes comes on top. So, rarely, do a few objects' worth, when a
// compaction could not go on otherwise. The least is 1 MiB. By default only the volume bounds
// the files. In memory and on etcd there are none, and the option has no effect.
func WithFileSizeLimit(bytes int64) Option {
	const least = 1 << 20
	if bytes < least {
		return option(nil, fmt.Errorf("WithFileSizeLimit needs a value of at least %d, not %d", least, bytes))
	}
	return option(func(c *objects.Config) { c.FileSizeLimit = bytes }, nil)
}

// WithObjectLimit bounds the encoded size of an object. A larger one is a 413.
// The default is 3 MiB, and the most is 32 MiB.
func WithObjectLimit(bytes int) Option {
	const most = mvcc.MaxTxnBytes / 2
	if bytes > most {
		return option(nil, fmt.Errorf("WithObjectLimit needs a value of at most %d, not %d", most, bytes))
	}
	return option(func(c *objects.Config) { c.ObjectLimit = bytes }, positive("WithObjectLimit", bytes))
}

// WithDecodedLimit bounds [Stats.DecodedBytes]. An object that does not fit is
// decoded each time it is read. A typed object takes about two and a half times its
// stored size, and an unstructured one five to ten times. The default is 512 MiB.
func WithDecodedLimit(bytes int64) Option {
	return option(func(c *objects.Config) { c.DecodedLimit = bytes }, positive("WithDecodedLimit", bytes))
}

// WithRing bounds each resource's ring of recent changes. A watcher that is
// further behind reads from history, which is slower but loses nothing. The
// default is 8,192 changes and 16 MiB.
func WithRing(changes, bytes int) Option {
	return option(
		func(c *objects.Config) { c.Ring = cache.Limits{Entries: changes, Bytes: bytes} },
		positive("WithRing", min(changes, bytes)),
	)
}

// WithBookmarkInterval sets how often a watch that allows bookmarks gets one.
// The default is a minute.
func WithBookmarkInterval(interval time.Duration) Option {
	return option(func(c *objects.Config) { c.BookmarkInterval = interval }, positive("WithBookmarkInterval", interval))
}

// Clock is a source of time. The clocks of k8s.io/utils/clock implement it.
type Clock interface {
	Now() time.Time
	After(time.Duration) <-chan time.Time
}

// WithClock sets the time that timestamps, TTLs, retention, bookmarks and watch
// timeouts go by. While it panics, writes fail.
func WithClock(clock Clock) Option {
	if clock == nil {
		return option(nil, errors.New("WithClock needs a clock, not nil"))
	}
	return option(func(c *objects.Config) { c.Clock = clock }, nil)
}

// WithLogger sets where failures of background work are reported. The default
// is [slog.Default].
func WithLogger(logger *slog.Logger) Option {
	if logger == nil {
		return option(nil, errors.New("WithLogger needs a logger, not nil"))
	}
	return option(func(c *objects.Config) { c.Reporter = tasks.NewReporter(logger) }, nil)
}

func positive[N ~int | ~int64](name string, value N) error {
	if value <= 0 {
		return fmt.Errorf("%s needs a positive value, not %v", name, value)
	}
	return nil
}
