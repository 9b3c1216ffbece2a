package mvcc

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/logbook/logbook/store/internal/base/notify"
)

// standbyDelay is how long a replica that has lost a race to expire something then
// leaves expiry to the winner. If all raced each time, they would crowd out the writers.
const standbyDelay = time.Second

// expirer deletes records at their expiry.
type expirer struct {
	next   int64 // the expiry it is waiting for; guarded by Engine.mu
	sooner notify.Signal
}

func (x *expirer) wakeIfSooner(expiry int64) {
	if expiry != 0 && expiry < x.next {
		x.next = expiry
		x.sooner.Raise()
	}
}

func (e *Engine) expireInBackground(ctx context.Context) {
	// Timers ignore a change of the wall clock, which expiries follow.
	const longestWait, retryDelay = time.Minute, time.Second
	var lag time.Duration
	for {
		now := e.tasks.Now()
		txn, next := e.overdue(now.Add(-lag).UnixMicro())

		var timer <-chan time.Time
		switch {
		case len(txn.Ops) > 0:
			_, err := e.Commit(ctx, txn)
			if err == nil || errors.Is(err, ErrConflict) { // rewritten just in time, or deleted by another replica
				lag = 0
				if err != nil && e.shared != nil {
					lag = standbyDelay
				}
				continue
			}
			if e.CheckWritable(ctx) != nil {
				return
			}
			e.tasks.Reporter().Warn("expired objects could not be deleted; it will be retried", err)
			timer = e.tasks.At(now.Add(retryDelay))
		case next != math.MaxInt64:
			timer = e.tasks.At(time.UnixMicro(min(next, now.Add(longestWait).UnixMicro())).Add(lag))
		}

		select {
		case <-ctx.Done():
			return
		case <-e.expirer.sooner:
		case <-timer:
		}
	}
}

// overdue returns the deletion of some of what has expired, and the next expiry.
func (e *Engine) overdue(now int64) (txn Txn, next int64) {
	const batchSize, batchKeyBytes = 256, 256 << 10 // which any log has room for
	keyBytes := 0
	e.mu.Lock()
	defer e.mu.Unlock()

	next = math.MaxInt64
	for r := range e.index.Expiring() {
		keyBytes += len(r.Key)
		if r.Expiry > now || len(txn.Ops) == batchSize || keyBytes > batchKeyBytes {
			next = r.Expiry
			break
		}
		txn.Ops = append(txn.Ops, Op{Action: Delete, Key: r.Key, Expect: r.Rev})
	}
	e.expirer.next = next
	return txn, next
}
