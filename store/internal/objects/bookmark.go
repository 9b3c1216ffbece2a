package objects

import (
	"context"
	"time"
)

// bookmarkTimer says when a bookmark is due: at intervals, and shortly before
// the watch ends, so that its reader can resume from a fresh version. The zero
// bookmarkTimer is never due.
type bookmarkTimer struct {
	store   *Store
	finalAt time.Time // when the last bookmark is due; zero if the watch has no end
	due     <-chan time.Time
}

func newBookmarkTimer(ctx context.Context, s *Store, timeout time.Duration) bookmarkTimer {
	const lead = 2 * time.Second
	if deadline, ok := ctx.Deadline(); ok && (timeout <= 0 || time.Until(deadline) < timeout) {
		timeout = time.Until(deadline)
	}
	t := bookmarkTimer{store: s}
	if timeout > lead {
		t.finalAt = s.tasks.Now().Add(timeout - lead)
	}
	t.reset()
	return t
}

func (t *bookmarkTimer) reset() {
	now := t.store.tasks.Now()
	next := now.Add(t.store.bookmarkInterval)
	if t.finalAt.After(now) && t.finalAt.Before(next) {
		next = t.finalAt
	}
	t.due = t.store.tasks.At(next)
}
