package etcd

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// view is what a replica has learned of etcd by following it.
type view struct {
	mu       sync.Mutex
	revision int64 // etcd's, through which the follower has everything
	head     head
	tickets  tickets
	failure  error
	changed  chan struct{} // closed and replaced when any of the above changes

	// The sequence that this replica is trying to append, and the group that got it.
	contested uint64
	winner    string

	deleted map[int64]bool // the records that are retained here, and gone from etcd

	endWatch func()
	heard    time.Time // when the watch began, or last brought something
	stalls   int       // since it last brought something
}

func newView(s *snapshot) *view {
	return &view{revision: s.revision, head: s.head, tickets: s.tickets, changed: make(chan struct{}), deleted: map[int64]bool{}}
}

func (v *view) locked(use func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	use()
}

func (v *view) update(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
	close(v.changed)
	v.changed = make(chan struct{})
}

// setHead needs mu held.
func (v *view) setHead(h head) {
	if v.head = h; h.Sequence == v.contested {
		v.winner = h.Group
	}
}

func (v *view) currentHead() (h head) {
	v.locked(func() { h = v.head })
	return h
}

func (v *view) err() (err error) {
	v.locked(func() { err = v.failure })
	return err
}

func (v *view) fail(err error) (first bool) {
	v.update(func() { first, v.failure = v.failure == nil, cmp.Or(v.failure, err) })
	return first
}

// endStalledWatch is for one who has waited in vain. Each next watch gets longer,
// as a large backlog is slow to begin.
func (v *view) endStalledWatch() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.endWatch != nil && time.Since(v.heard) >= time.Second<<min(v.stalls, 8) {
		v.endWatch()
		v.endWatch, v.stalls = nil, v.stalls+1
	}
}

// advance needs mu held.
func (v *view) advance(revision int64) {
	v.revision, v.heard, v.stalls = revision, time.Now(), 0
}

// await returns once reached, which is called with mu held, says so.
func (v *view) await(ctx context.Context, reached func(*view) bool) error {
	for {
		v.mu.Lock()
		done, failure, changed := reached(v), v.failure, v.changed
		v.mu.Unlock()
		if done {
			return nil
		}
		if failure != nil {
			return failure
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
