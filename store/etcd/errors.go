package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/base/errs"
)

func codeOf(err error) codes.Code {
	if known, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		return known.Code()
	}
	return status.Code(err)
}

// hadNoEffect reports whether etcd refused a write before applying it. ErrNoSpace
// does not tell: etcd applies the write that fills it, and then reports the error.
func hadNoEffect(err error) bool {
	return errors.Is(err, rpctypes.ErrNoLeader) || errors.Is(err, rpctypes.ErrTooManyRequests) || isTooLarge(err) ||
		slices.Contains([]codes.Code{codes.InvalidArgument, codes.PermissionDenied, codes.Unauthenticated}, codeOf(err))
}

func isTransient(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, rpctypes.ErrTooManyRequests) ||
		slices.Contains([]codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Unknown}, codeOf(err))
}

func isTooLarge(err error) bool {
	refusedByGRPC := status.Code(err) == codes.ResourceExhausted && strings.Contains(err.Error(), "larger than max")
	return refusedByGRPC || errors.Is(err, rpctypes.ErrRequestTooLarge) || errors.Is(err, rpctypes.ErrTooManyOps)
}

func toAPIError(err error) error {
	switch {
	case isTooLarge(err):
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
			"%v: etcd's --max-txn-ops must be at least 128, and neither its limit on bytes nor its client's may be below MaxRequestBytes", err))
	case errors.Is(err, rpctypes.ErrNoSpace):
		return errs.NoRoom(fmt.Errorf("%w: compact and defragment etcd, then disarm its alarm", err))
	}
	return errs.Unavailable(fmt.Errorf("etcd did not serve the call: %w", err))
}

func (c Config) diverged() error {
	return damaged(c.headKey(), "it is not of the log that this replica has followed: has etcd been restored from a snapshot?")
}

func damaged(key, format string, args ...any) error {
	return errs.Damaged(fmt.Sprintf("etcd key %q", key), format, args...)
}
