package etcdserver

import (
	"context"
	"errors"
	"fmt"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store"
)

// asEtcdError returns etcd's own error wherever it has one, as clients compare their text.
func asEtcdError(err error) error {
	if _, isStatus := err.(interface{ GRPCStatus() *status.Status }); isStatus || err == nil { // a wrapped one is from the etcd below the DB
		return err
	}
	switch {
	case errors.Is(err, store.ErrUnknownOutcome):
		return rpctypes.ErrGRPCTimeout // which is how etcd says that a write may yet take effect
	case errors.Is(err, store.ErrFull):
		return rpctypes.ErrGRPCNoSpace
	case errors.Is(err, store.ErrClosed):
		return rpctypes.ErrGRPCStopped
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	case apierrors.IsResourceExpired(err):
		return rpctypes.ErrGRPCCompacted
	case apierrors.IsRequestEntityTooLargeError(err):
		return rpctypes.ErrGRPCRequestTooLarge
	case apierrors.IsTooManyRequests(err):
		return rpctypes.ErrGRPCRequestTooManyRequests
	}
	return status.Errorf(codeOf(err), "logbook: %v", err)
}

func codeOf(err error) codes.Code {
	switch {
	case errors.Is(err, store.ErrReadOnly):
		return codes.FailedPrecondition
	case errors.Is(err, store.ErrDamaged):
		return codes.DataLoss
	case apierrors.IsServiceUnavailable(err):
		return codes.Unavailable
	}
	return codes.Internal
}

func unimplemented(format string, args ...any) error {
	return status.Error(codes.Unimplemented, "logbook: "+fmt.Sprintf(format, args...))
}

const (
	oneMember  = "there is one member, and no other can join"
	fixedLease = "a lease ends when its TTL has run out, and cannot be renewed or revoked"
	noHash     = `there is no other member to compare with: "logbook check" verifies the files`
)

// refusals has the reason for each call that is not served.
var refusals = map[string]string{
	pb.Lease_LeaseKeepAlive_FullMethodName:   fixedLease,
	pb.Lease_LeaseRevoke_FullMethodName:      fixedLease,
	pb.Cluster_MemberAdd_FullMethodName:      oneMember,
	pb.Cluster_MemberRemove_FullMethodName:   oneMember,
	pb.Cluster_MemberUpdate_FullMethodName:   oneMember,
	pb.Cluster_MemberPromote_FullMethodName:  oneMember,
	pb.Maintenance_MoveLeader_FullMethodName: oneMember,
	pb.Maintenance_Hash_FullMethodName:       noHash,
	pb.Maintenance_HashKV_FullMethodName:     noHash,
	pb.Maintenance_Snapshot_FullMethodName:   `its files are not etcd's: use "logbook backup"`,
	pb.Maintenance_Defragment_FullMethodName: `its files are not etcd's: use "logbook shrink"`,
	pb.Maintenance_Downgrade_FullMethodName:  "it has no versions of etcd to move between",
}

// refusalOf returns nil for a method that is served.
func refusalOf(method string) error {
	if strings.HasPrefix(method, "/etcdserverpb.Auth/") {
		return unimplemented("there are no users or roles: use client certificates")
	}
	if reason, refused := refusals[method]; refused {
		return unimplemented("%s", reason)
	}
	return nil
}
