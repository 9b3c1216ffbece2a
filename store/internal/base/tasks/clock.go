package tasks

import "time"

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

// Now returns the time on the database's clock.
func (r *Runner) Now() time.Time {
	return r.clock.Now()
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
		timer = r.clock.After(t.Sub(now))
		before := now
		now = r.Now()
		if now.Sub(before) < tolerance {
			break
		}
	}
	return timer
}
