package etcdserver

import (
	"cmp"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/logbook/logbook/store/internal/mvcc"
)

// These are the checks that need only the request.

// maxTxnOps is etcd's default limit for the comparisons of a transaction, and for each of its branches.
const maxTxnOps = 128

func checkRange(r *pb.RangeRequest) error {
	switch {
	case len(r.Key) == 0:
		return rpctypes.ErrGRPCEmptyKey
	case pb.RangeRequest_SortOrder_name[int32(r.SortOrder)] == "", pb.RangeRequest_SortTarget_name[int32(r.SortTarget)] == "":
		return rpctypes.ErrGRPCInvalidSortOption
	}
	return nil
}

func checkPut(r *pb.PutRequest) error {
	switch {
	case len(r.Key) == 0:
		return rpctypes.ErrGRPCEmptyKey
	case r.IgnoreValue && len(r.Value) > 0:
		return rpctypes.ErrGRPCValueProvided
	case r.IgnoreLease && r.Lease != 0:
		return rpctypes.ErrGRPCLeaseProvided
	case len(r.Key) > mvcc.MaxKeyBytes:
		return unimplemented("the key has %d bytes, and the limit is %d", len(r.Key), mvcc.MaxKeyBytes)
	}
	return nil
}

func checkTxn(r *pb.TxnRequest) error {
	if max(len(r.Compare), len(r.Success), len(r.Failure)) > maxTxnOps {
		return rpctypes.ErrGRPCTooManyOps
	}
	for _, c := range r.Compare {
		switch {
		case len(c.Key) == 0:
			return rpctypes.ErrGRPCEmptyKey
		case len(c.RangeEnd) > 0:
			return unimplemented("a transaction can compare single keys, and no range")
		}
	}
	return cmp.Or(checkBranch(r.Success), checkBranch(r.Failure))
}

func checkBranch(ops []*pb.RequestOp) error {
	writes := 0
	for _, op := range ops {
		if err := checkOp(op); err != nil {
			return err
		}
		if isWrite(op) {
			writes++
		}
	}
	if writes > 1 {
		return unimplemented("a transaction can have one put or delete in each branch, as two changes cannot share a revision")
	}
	return nil
}

func checkOp(op *pb.RequestOp) error {
	switch op := op.GetRequest().(type) {
	case *pb.RequestOp_RequestRange:
		return checkRange(op.RequestRange)
	case *pb.RequestOp_RequestPut:
		return checkPut(op.RequestPut)
	case *pb.RequestOp_RequestDeleteRange:
		if len(op.RequestDeleteRange.Key) == 0 {
			return rpctypes.ErrGRPCEmptyKey
		}
		return nil
	case *pb.RequestOp_RequestTxn:
		return unimplemented("transactions cannot be nested")
	}
	return rpctypes.ErrGRPCKeyNotFound // etcd's answer to an empty operation
}

func isWrite(op *pb.RequestOp) bool {
	return op.GetRequestRange() == nil
}
