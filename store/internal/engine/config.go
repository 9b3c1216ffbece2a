package engine

import (
	"log/slog"
	"math"
	"time"

	"github.com/logbook/logbook/cache"
)

// Config sets up an engine. The options of package store document each field.
type Config struct {
	ReadOnly     bool
	AllowBackup  bool
	Clock        Clock
	Logger       *slog.Logger
	Retention    time.Duration
	HistoryLimit int64
	SizeLimit    int64
	ObjectLimit  int
	QueueLimit   int // the bytes of the transactions that may wait to commit
	Ring         cache.Limits
}

// DefaultConfig returns the defaults that package store documents.
func DefaultConfig() Config {
	return Config{
		Clock:        systemClock{},
		Logger:       slog.Default(),
		Retention:    5 * time.Minute,
		HistoryLimit: math.MaxInt64,
		SizeLimit:    8 << 30,
		ObjectLimit:  3 << 20,
		QueueLimit:   256 << 20,
		Ring:         cache.Limits{Entries: 8192, Bytes: 16 << 20},
	}
}

// Clock is the source of time.
type Clock interface {
	Now() time.Time
	After(time.Duration) <-chan time.Time
}

type systemClock struct{}

func (systemClock) Now() time.Time                         { return time.Now() }
func (systemClock) After(d time.Duration) <-chan time.Time { return time.After(d) }

// Now returns the time on the engine's clock.
func (e *Engine) Now() time.Time {
	return e.config.Clock.Now()
}

// At returns a channel that receives once the engine's clock has reached t.
func (e *Engine) At(t time.Time) <-chan time.Time {
	// A test clock may be stepped between Now and After, which would set the
	// timer late by that step. So look again.
	const tries, tolerance = 3, time.Millisecond
	var timer <-chan time.Time
	now := e.Now()
	for range tries {
		if !now.Before(t) {
			due := make(chan time.Time, 1)
			due <- now
			return due
		}
		timer = e.config.Clock.After(t.Sub(now))
		before := now
		if now = e.Now(); now.Sub(before) < tolerance {
			break
		}
	}
	return timer
}
