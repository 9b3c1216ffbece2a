package mvcc

import (
	"log/slog"
	"math"
	"time"

	"github.com/logbook/logbook/cache"
	"github.com/logbook/logbook/store/internal/base/tasks"
)

// Config sets up an engine. The options of package store document each field.
type Config struct {
	ReadOnly     bool
	AllowBackup  bool
	Clock        tasks.Clock
	Reporter     *tasks.Reporter
	Retention    time.Duration
	HistoryLimit int64
	SizeLimit    int64
	ObjectLimit  int
	QueueLimit   int // the bytes of the transactions that may wait to commit
	Ring         cache.Limits
	DecodeCache  DecodeCache // nil for none

	// RecordOverhead is what each record and metadata entry counts for against
	// SizeLimit beyond its key and value, on a log that takes that much more.
	RecordOverhead int64

	// These are for whoever opens a log in a directory.
	FileSizeLimit int64
	MustExist     bool
	LockWait      time.Duration
}

// DefaultConfig returns the defaults that package store documents.
func DefaultConfig() Config {
	return Config{
		Clock:        tasks.SystemClock{},
		Reporter:     tasks.NewReporter(slog.Default()),
		Retention:    5 * time.Minute,
		HistoryLimit: math.MaxInt64,
		SizeLimit:    8 << 30,
		ObjectLimit:  3 << 20,
		QueueLimit:   256 << 20,
		Ring:         cache.Limits{Entries: 8192, Bytes: 16 << 20},
	}
}
