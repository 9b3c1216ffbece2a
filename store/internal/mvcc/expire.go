package mvcc

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/notify"
)

// expirer is the state of the goroutine that deletes records at their expiry.
type expirer struct {
	next   int64 // the expiry that it is waiting for; guarded by Engine.mu
	sooner notify.Signal

	// behind says that more is overdue than one transaction can delete. Writers
	// of expiring objects are then throttled, or they could outrun the expirer for ever.
	behind     atomic.Bool
	mu         sync.Mutex
	deleted    int64 // objects, so far; guarded by mu, as is lastTarget
	lastTarget int64 // what deleted must reach before the last waiting writer goes on
	progress   notify.Broadcast
}

func (x *expirer) wakeIfSooner(expiry int64) {
	if expiry != 0 && expiry < x.next {
		x.next = expiry
		x.sooner.Raise()
	}
}

// throttle lets a writer add so many expiring objects once twice as many have been deleted, or expiry has caught up.
func (x *expirer) throttle(ctx context.Context, adding int) error {
	if adding == 0 || !x.behind.Load() {
		return nil
	}
	x.mu.Lock()
	x.lastTarget = max(x.lastTarget, x.deleted) + 2*int64(adding)
	target := x.lastTarget
	x.mu.Unlock()
	for {
		progress := x.progress.Next()
		x.mu.Lock()
		reached := x.deleted >= target || !x.behind.Load()
		x.mu.Unlock()
		if reached {
			return nil
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (x *expirer) noteProgress(deleted int, behind bool) {
	x.mu.Lock()
	x.deleted += int64(deleted)
	if !behind {
		x.deleted = max(x.deleted, x.lastTarget)
	}
	x.behind.Store(behind)
	x.mu.Unlock()
	x.progress.Notify()
}

func (e *Engine) expireInBackground(ctx context.Context) {
	const (
		retryDelay = time.Second
		// A replica that has lost a race to expire something leaves expiry to the winner
		// for this long. If all raced each time, they would crowd out the writers.
		standbyDelay = time.Second
	)
	defer e.expirer.noteProgress(0, false)
	var delay time.Duration
	for {
		now := e.tasks.Now()
		tried, more, err := e.expireSome(ctx, now.Add(-delay))
		var timer <-chan time.Time
		if tried == 0 {
			e.expirer.noteProgress(0, false)
			timer = e.nextExpiry(now, delay)
		} else {
			done := err == nil || errors.Is(err, ErrConflict) // rewritten just in time, or deleted by another replica
			e.expirer.noteProgress(tried, more && done)
			delay = 0
			if err != nil && e.shared != nil {
				delay = standbyDelay
			}
			if done {
				continue
			}
			if e.tasks.CheckOpen(ctx) != nil || e.lastingFailure() != nil {
				return
			}
			e.tasks.Reporter().Warn("expired objects could not be deleted; it will be retried", err)
			timer = e.tasks.At(now.Add(retryDelay))
		}
		select {
		case <-ctx.Done():
			return
		case <-e.expirer.sooner:
		case <-timer:
		}
	}
}

// expireSome deletes, in one transaction, some of what has expired by now.
// It returns how many objects the transaction had, and whether there are more.
func (e *Engine) expireSome(ctx context.Context, now time.Time) (tried int, more bool, err error) {
	txn, more := e.overdue(now.UnixMicro())
	for len(txn.Ops) > 0 {
		if _, err = e.Commit(ctx, txn); !errors.Is(err, errs.ErrDeleteFewer) {
			break
		}
		txn.Ops, more = txn.Ops[:len(txn.Ops)/2], true // the disk is full
	}
	return len(txn.Ops), more, err
}

// overdue returns the deletion of some of what has expired, and whether there is more.
func (e *Engine) overdue(now int64) (txn Txn, more bool) {
	const maxKeyBytes = 256 << 10 // with maxGroupOps deletions, any log has room for that
	txn = Txn{skipChanged: true, urgent: true}
	keyBytes := 0
	e.mu.Lock()
	defer e.mu.Unlock()
	for r := range e.index.Overdue(now) {
		keyBytes += len(r.Key)
		if len(txn.Ops) == maxGroupOps || keyBytes > maxKeyBytes {
			return txn, true
		}
		txn.Ops = append(txn.Ops, Op{Action: Delete, Key: r.Key, Expect: r.Rev})
	}
	return txn, false
}

// nextExpiry returns a timer for the next expiry plus delay, or nil if nothing
// expires. From then on, a write with an earlier expiry wakes the expirer.
func (e *Engine) nextExpiry(now time.Time, delay time.Duration) <-chan time.Time {
	const longestWait = time.Minute // timers ignore a change of the wall clock, which expiries follow
	next := int64(math.MaxInt64)
	e.mu.Lock()
	for _, expiry := range e.index.Expiring() {
		next = expiry
		break
	}
	e.expirer.next = next
	e.mu.Unlock()
	if next == math.MaxInt64 {
		return nil
	}
	return e.tasks.At(time.UnixMicro(min(next, now.Add(longestWait).UnixMicro())).Add(delay))
}
