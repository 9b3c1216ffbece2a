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
// Nor does gRPC's limit on a message, which may have stopped the reply.
func hadNoEffect(err error) bool {
	return errors.Is(err, rpctypes.ErrNoLeader) || errors.Is(err, rpctypes.ErrTooManyRequests) ||
		slices.Contains([]codes.Code{codes.InvalidArgument, codes.PermissionDenied, codes.Unauthenticated}, codeOf(err))
}

func isTransient(err error) bool {
	return isTimeout(err) || errors.Is(err, rpctypes.ErrTooManyRequests) ||
		slices.Contains([]codes.Code{codes.Unavailable, codes.Canceled, codes.Unknown}, codeOf(err))
}

func isTimeout(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || codeOf(err) == codes.DeadlineExceeded
}

// isOverMessageLimit reports whether gRPC refused a request or a reply. Its words are the same for both.
func isOverMessageLimit(err error) bool {
	return status.Code(err) == codes.ResourceExhausted && strings.Contains(err.Error(), "larger than max")
}

func toAPIError(err error) error {
	switch {
	case isOverMessageLimit(err), errors.Is(err, rpctypes.ErrRequestTooLarge), errors.Is(err, rpctypes.ErrTooManyOps):
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("%v: etcd's --max-txn-ops must be at least 128, and its --max-request-bytes "+
			"and its client's MaxCallSendMsgSize and MaxCallRecvMsgSize at least MaxRequestBytes", err))
	case errors.Is(err, rpctypes.ErrNoSpace):
		return errs.NoRoom(fmt.Errorf("%w: compact and defragment etcd, or raise its quota, and then disarm its alarm", err))
	}
	return errs.Unavailable(fmt.Errorf("etcd did not serve the call: %w", err))
}

func (c Config) diverged() error {
	return damaged(c.headKey(), "it is not of the log that this replica has followed: has etcd been restored from a snapshot?")
}

func damaged(key, format string, args ...any) error {
	return errs.Damaged(fmt.Sprintf("etcd key %q", key), format, args...)
}
