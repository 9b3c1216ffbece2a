package tasks

import (
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/base/errs"
)

// Clock is the source of time.
type Clock interface {
	Now() time.Time
	After(time.Duration) <-chan time.Time
}

// SystemClock is the [Clock] of package time.
type SystemClock struct{}

// Now calls [time.Now].
func (SystemClock) Now() time.Time { return time.Now() }

// After calls [time.After].
func (SystemClock) After(d time.Duration) <-chan time.Time { return time.After(d) }

// clockState is what is known of a user's clock, which may panic.
type clockState struct {
	lastReading atomic.Int64 // in Unix microseconds
	failing     atomic.Bool
}

// ReadClock returns the time on the database's clock. It is for a time that is to
// be stored: if the clock panics, it fails.
func (r *Runner) ReadClock() (time.Time, error) {
	if _, isSystem := r.clock.(SystemClock); isSystem {
		return time.Now(), nil
	}
	now, err := callClock(r.clock.Now)
	if err != nil {
		r.reportClock(err)
		return time.UnixMicro(r.lastReading.Load()), apierrors.NewInternalError(err)
	}
	r.lastReading.Store(now.UnixMicro())
	r.failing.Store(false)
	return now, nil
}

// ClockErr fails if the clock panicked when it was last read, and still does.
func (r *Runner) ClockErr() (err error) {
	if r.failing.Load() {
		_, err = r.ReadClock()
	}
	return err
}

// Now is ReadClock for a time that is only waited for. While the clock panics, it stands still.
func (r *Runner) Now() time.Time {
	now, _ := r.ReadClock()
	return now
}

func callClock[T any](call func() T) (_ T, err error) {
	defer errs.Recover(&err, "the clock")
	return call(), nil
}

// reportClock reports the first of a run of failures. It does so in another
// goroutine, as the committer reads the clock, and a logger may write to the database.
func (r *Runner) reportClock(err error) {
	alreadyFailing := r.failing.Swap(true)
	if !alreadyFailing {
		_, _ = r.Go(context.Background(), func(context.Context) { // after Close there is nothing to report on
			r.reporter.Error("writes are refused until the clock works again", err)
		})
	}
}

// timer falls back on real time if the clock panics, so that background work goes on.
func (r *Runner) timer(d time.Duration) <-chan time.Time {
	timer, err := callClock(func() <-chan time.Time { return r.clock.After(d) })
	if err != nil {
		r.reportClock(err)
		return time.After(d)
	}
	return timer
}

// After returns a channel that receives once d has passed on the database's clock.
func (r *Runner) After(d time.Duration) <-chan time.Time {
	return r.At(r.Now().Add(d))
}

// At returns a channel that receives once the database's clock has reached t.
func (r *Runner) At(t time.Time) <-chan time.Time {
	// A test clock may be stepped between Now and After, which would set the
	// timer late by that step. So look again.
	const tries, tolerance = 3, time.Millisecond
	var timer <-chan time.Time
	now := r.Now()
	for range tries {
		if !now.Before(t) {
			due := make(chan time.Time, 1)
			due <- now
			return due
		}
		timer = r.timer(t.Sub(now))
		before := now
		now = r.Now()
		if now.Sub(before) < tolerance {
			break
		}
	}
	return timer
}
