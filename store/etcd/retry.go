package etcd

import (
	"cmp"
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// retry makes a call that is safe to repeat until etcd answers it, or the
// time-out passes. It reports whether a try that failed may have taken effect.
func retry[R any](ctx context.Context, c Config, call func(context.Context) (R, error)) (result R, maybeApplied bool, err error) {
	const firstTryTimeout, pause = 2 * time.Second, 50 * time.Millisecond
	bounded, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), c.Timeout)
	defer cancel()

	// A request sent to a leader that has just died gets no answer, so tries are cut short.
	for tryTimeout := firstTryTimeout; ; {
		try, cancel := context.WithTimeout(bounded, tryTimeout)
		result, err = call(try)
		if try.Err() != nil {
			tryTimeout *= 2
		}
		cancel()
		if err == nil {
			return result, maybeApplied, nil
		}
		maybeApplied = maybeApplied || !hadNoEffect(err)
		if !isTransient(err) || c.Client.Ctx().Err() != nil || !sleep(bounded, pause) {
			return result, maybeApplied, cmp.Or(ctx.Err(), toAPIError(err))
		}
	}
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// txn is for a transaction that is harmless to repeat.
func (c Config) txn(ctx context.Context, when []clientv3.Cmp, then []clientv3.Op, otherwise ...clientv3.Op) (*clientv3.TxnResponse, error) {
	done, _, err := c.sendTxn(ctx, when, then, otherwise...)
	return done, err
}

// sendTxn also reports whether a try that failed may have taken effect.
func (c Config) sendTxn(ctx context.Context, when []clientv3.Cmp, then []clientv3.Op, otherwise ...clientv3.Op) (_ *clientv3.TxnResponse, maybeApplied bool, err error) {
	return retry(ctx, c, func(ctx context.Context) (*clientv3.TxnResponse, error) {
		return c.Client.Txn(ctx).If(when...).Then(then...).Else(otherwise...).Commit()
	})
}

// get is linearizable.
func (c Config) get(ctx context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	got, _, err := retry(ctx, c, func(ctx context.Context) (*clientv3.GetResponse, error) { return c.Client.Get(ctx, key, options...) })
	return got, err
}
