package etcd

import (
	"context"
	"sync"
	"time"

	"github.com/logbook/logbook/store/internal/base/notify"
)

// progress is how far a replica has followed etcd. The follower advances it, and
// reads and appends wait on it. It is safe for concurrent use.
type progress struct {
	changed notify.Broadcast // after revision advances, a ticket is forgotten, or damage is set

	// mu guards the fields below. It is never held during a call to etcd, the
	// engine or the logger. Only the lock of log.Memory is taken under it.
	mu sync.Mutex

	// revision is etcd's. It never falls, and the engine has been given every group up to it.
	revision int64
	// head is that of the last group given to the engine. It is set after the engine
	// has applied the group, so whoever has waited for a head can read it.
	head head
	// tickets are those on etcd at revision. One whose deletion etcd did not report
	// stays until its turn times out.
	tickets tickets
	// discarded has the records that this replica retains and etcd no longer has.
	// All are at or below the floor.
	discarded map[int64]bool
	// damage is set once, and ends the following.
	damage error

	// pendingSeq is the sequence number of this replica's latest append. pendingWinner
	// is the ID of the group that got that number, or empty while that is not known.
	pendingSeq    uint64
	pendingWinner string

	cancelWatch  context.CancelCauseFunc // nil once called
	lastActivity time.Time               // when the watch began, or revision last advanced
	lastWatchErr error                   // since revision last advanced
	stalls       int                     // the watches cancelled as stalled since then
}

func newProgress(s *snapshot) *progress {
	return &progress{revision: s.revision, head: s.head, tickets: s.tickets, discarded: map[int64]bool{}}
}

func (p *progress) locked(use func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	use()
}

// update is locked for a change that someone may be waiting for.
func (p *progress) update(change func()) {
	p.locked(change)
	p.changed.Notify()
}

// setHead needs mu held.
func (p *progress) setHead(h head) {
	p.head = h
	switch h.Sequence {
	case p.pendingSeq:
		p.pendingWinner = h.Group
	case p.pendingSeq + 1: // a reload may have skipped the head before
		p.pendingWinner = h.Parent
	}
}

// advance needs mu held.
func (p *progress) advance(revision int64) {
	p.revision, p.lastActivity, p.lastWatchErr, p.stalls = revision, time.Now(), nil, 0
}

func (p *progress) currentHead() (h head) {
	p.locked(func() { h = p.head })
	return h
}

func (p *progress) currentRevision() (revision int64) {
	p.locked(func() { revision = p.revision })
	return revision
}

// forgetTicket is for one that is known to be gone from etcd, whether or not the watch has said so.
func (p *progress) forgetTicket(key string, ticket int64) {
	p.update(func() {
		if p.tickets[key] == ticket {
			delete(p.tickets, key)
		}
	})
}

func (p *progress) err() (err error) {
	p.locked(func() { err = p.damage })
	return err
}

func (p *progress) setDamage(err error) (first bool) {
	p.update(func() {
		if p.damage == nil {
			p.damage, first = err, true
		}
	})
	return first
}

// beginWatch notes how to cancel a new watch, and returns the last revision that it need not deliver.
func (p *progress) beginWatch(cancel context.CancelCauseFunc) (revision int64) {
	p.locked(func() { revision, p.cancelWatch, p.lastActivity = p.revision, cancel, time.Now() })
	return revision
}

// cancelStalledWatch is called by whoever has waited in vain for something that etcd has.
// Each next watch gets twice as long, as a backlog is slow to begin.
func (p *progress) cancelStalledWatch() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cancelWatch != nil && time.Since(p.lastActivity) >= time.Second<<min(p.stalls, 8) {
		p.cancelWatch(errStalled)
		p.cancelWatch, p.stalls = nil, p.stalls+1
	}
}

// await returns once reached, which is called with mu held, says so.
func (p *progress) await(ctx context.Context, reached func(*progress) bool) error {
	for {
		changed := p.changed.Next()
		p.mu.Lock()
		done, damage := reached(p), p.damage
		p.mu.Unlock()
		if done {
			return nil
		}
		if damage != nil {
			return damage
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
