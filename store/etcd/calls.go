package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/base/errs"
)

// persist makes a call that is safe to repeat until etcd answers it, or the
// time-out passes. It reports whether a try that failed may have taken effect.
func persist[R any](ctx context.Context, c Config, call func(context.Context) (R, error)) (result R, inDoubt bool, err error) {
	const firstPatience, pause = 2 * time.Second, 50 * time.Millisecond
	bounded, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), c.Timeout)
	defer cancel()

	// A request sent to a leader that has just died gets no answer, so tries are cut short.
	for patience := firstPatience; ; {
		try, cancel := context.WithTimeout(bounded, patience)
		result, err = call(try)
		if try.Err() != nil {
			patience *= 2
		}
		cancel()
		if err == nil {
			return result, inDoubt, nil
		}
		inDoubt = inDoubt || !hadNoEffect(err)
		if !mayPass(err) || c.Client.Ctx().Err() != nil || !sleep(bounded, pause) {
			return result, inDoubt, cmp.Or(ctx.Err(), explain(err))
		}
	}
}

func sleep(ctx context.Context, d time.Duration) (woke bool) {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func codeOf(err error) codes.Code {
	if known, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		return known.Code()
	}
	return status.Code(err)
}

// hadNoEffect knows the refusals that come before a write is applied. That for
// space is not one: etcd applies the write that fills it, and then reports the error.
func hadNoEffect(err error) bool {
	return errors.Is(err, rpctypes.ErrNoLeader) || errors.Is(err, rpctypes.ErrTooManyRequests) || isTooLarge(err) ||
		slices.Contains([]codes.Code{codes.InvalidArgument, codes.PermissionDenied, codes.Unauthenticated}, codeOf(err))
}

func mayPass(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, rpctypes.ErrTooManyRequests) ||
		slices.Contains([]codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Unknown}, codeOf(err))
}

func isTooLarge(err error) bool {
	refusedByGRPC := status.Code(err) == codes.ResourceExhausted && strings.Contains(err.Error(), "larger than max")
	return refusedByGRPC || errors.Is(err, rpctypes.ErrRequestTooLarge) || errors.Is(err, rpctypes.ErrTooManyOps)
}

func explain(err error) error {
	switch {
	case isTooLarge(err):
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
			"%v: etcd's --max-txn-ops must be at least 128, and neither its limit on bytes nor its client's may be below MaxRequestBytes", err))
	case errors.Is(err, rpctypes.ErrNoSpace):
		return errs.NoRoom(fmt.Errorf("%w: compact and defragment etcd, then disarm its alarm", err))
	}
	return errs.Unavailable(fmt.Errorf("etcd did not serve the call: %w", err))
}

// txn is for a transaction that is harmless to repeat.
func (c Config) txn(ctx context.Context, when []clientv3.Cmp, then []clientv3.Op, otherwise ...clientv3.Op) (*clientv3.TxnResponse, error) {
	done, _, err := c.tryTxn(ctx, when, then, otherwise...)
	return done, err
}

func (c Config) tryTxn(ctx context.Context, when []clientv3.Cmp, then []clientv3.Op, otherwise ...clientv3.Op) (_ *clientv3.TxnResponse, inDoubt bool, err error) {
	return persist(ctx, c, func(ctx context.Context) (*clientv3.TxnResponse, error) {
		return c.Client.Txn(ctx).If(when...).Then(then...).Else(otherwise...).Commit()
	})
}

// get is linearizable.
func (c Config) get(ctx context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	got, _, err := persist(ctx, c, func(ctx context.Context) (*clientv3.GetResponse, error) { return c.Client.Get(ctx, key, options...) })
	return got, err
}

// scan visits, in pages, the keys from start on that have the prefix, as they were at etcd's revision.
func (c Config) scan(ctx context.Context, prefix, start string, revision int64, visit func(*mvccpb.KeyValue) error) error {
	const pageKeys = 4096
	for start = max(start, prefix); ; {
		page, err := c.get(ctx, start, clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithRev(revision), clientv3.WithLimit(pageKeys))
		if err != nil {
			return err
		}
		for _, kv := range page.Kvs {
			if err := visit(kv); err != nil {
				return err
			}
		}
		if !page.More {
			return nil
		}
		start = string(page.Kvs[len(page.Kvs)-1].Key) + "\x00"
	}
}

// atOneRevision repeats a long read if etcd's compaction overtakes it.
func atOneRevision[R any](read func() (R, error)) (R, error) {
	const tries = 10
	for try := 1; ; try++ {
		if result, err := read(); try == tries || !errors.Is(err, rpctypes.ErrCompacted) {
			return result, err
		}
	}
}
