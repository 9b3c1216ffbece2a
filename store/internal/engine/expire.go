package engine

import (
	"errors"
	"math"
	"time"
)

// expirer deletes records and metadata entries at their expiry.
type expirer struct {
	next   int64 // the expiry it is waiting for; guarded by Engine.mu
	sooner signal
}

func (x *expirer) note(expiry int64) {
	if expiry != 0 && expiry < x.next {
		x.next = expiry
		x.sooner.raise()
	}
}

func (e *Engine) expireInBackground() {
	// Timers ignore a change of the wall clock, which expiries follow.
	const longestWait, retryDelay = time.Minute, time.Second
	for {
		now := e.Now()
		txn, next := e.overdue(now.UnixMicro())

		var timer <-chan time.Time
		switch {
		case len(txn.Ops)+len(txn.Meta) > 0:
			_, err := e.Commit(e.lifetime, txn)
			if err == nil || errors.Is(err, ErrConflict) { // rewritten just in time
				continue
			}
			if e.isClosed() || e.log.Err() != nil {
				return
			}
			e.config.Logger.Warn("expired objects could not be deleted; it will be retried", "error", err)
			timer = e.At(now.Add(retryDelay))
		case next != math.MaxInt64:
			timer = e.At(time.UnixMicro(min(next, now.Add(longestWait).UnixMicro())))
		}

		select {
		case <-e.lifetime.Done():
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
		if keyBytes += len(r.Key); r.Expiry > now || len(txn.Ops) == batchSize || keyBytes > batchKeyBytes {
			next = r.Expiry
			break
		}
		txn.Ops = append(txn.Ops, Op{Action: Delete, Key: r.Key, Expect: r.Rev})
	}
	for m := range e.meta.Expiring() {
		if keyBytes += len(m.Key); m.Expiry > now || len(txn.Meta) == batchSize || keyBytes > batchKeyBytes {
			next = min(next, m.Expiry)
			break
		}
		txn.Meta = append(txn.Meta, MetaOp{Expect: m})
	}
	e.expirer.next = next
	return txn, next
}
