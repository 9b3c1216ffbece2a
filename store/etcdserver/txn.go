package etcdserver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/protobuf/proto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/mvcc"
)

func (s *server) Put(ctx context.Context, request *pb.PutRequest) (*pb.PutResponse, error) {
	done, err := s.Txn(ctx, &pb.TxnRequest{Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestPut{RequestPut: request}}}})
	if err != nil {
		return nil, err
	}
	return &pb.PutResponse{Header: done.Header, PrevKv: done.Responses[0].GetResponsePut().PrevKv}, nil
}

func (s *server) DeleteRange(ctx context.Context, request *pb.DeleteRangeRequest) (*pb.DeleteRangeResponse, error) {
	done, err := s.Txn(ctx, &pb.TxnRequest{Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: request}}}})
	if err != nil {
		return nil, err
	}
	response := done.Responses[0].GetResponseDeleteRange()
	response.Header = done.Header
	return response, nil
}

// Txn first decides and commits. It then does the branch's reads, each at the revision
// before the write or after it, so what they read is no reason for a conflict.
func (s *server) Txn(ctx context.Context, request *pb.TxnRequest) (*pb.TxnResponse, error) {
	if err := checkTxn(request); err != nil {
		return nil, err
	}
	key := writtenKey(request)
	if key != "" && proto.Size(request) > s.config.MaxRequestBytes {
		return nil, rpctypes.ErrGRPCRequestTooLarge
	}
	for try := 1; ; try++ {
		p, head, err := s.commit(ctx, request, key)
		if err != nil {
			return nil, err
		}
		response, err := s.respond(ctx, p, head)
		switch {
		case err == nil:
			return response, nil
		case p.changes > 0: // no error may suggest that nothing was written
			return nil, errs.UnknownOutcome(fmt.Errorf("a read after the write: %w", err))
		case !apierrors.IsResourceExpired(err) || try == readTries:
			return nil, err
		}
	}
}

// writtenKey returns a key that the request may write, or "" if it only reads.
func writtenKey(request *pb.TxnRequest) string {
	for _, branch := range [...][]*pb.RequestOp{request.Success, request.Failure} {
		i := slices.IndexFunc(branch, isWrite)
		switch {
		case i < 0:
		case branch[i].GetRequestPut() != nil:
			return bound(branch[i].GetRequestPut().Key)
		default:
			return bound(branch[i].GetRequestDeleteRange().Key)
		}
	}
	return ""
}

func (s *server) commit(ctx context.Context, request *pb.TxnRequest, key string) (p *plan, head int64, err error) {
	isFull := false
	makePlan := func() (mvcc.Txn, error) {
		p = &plan{server: s, isFull: isFull}
		err := p.decide(ctx, request)
		return p.txn, err
	}
	head, err = s.keys.Transact(ctx, key, makePlan)
	if errors.Is(err, store.ErrFull) { // it may be a step of a deletion, which a full database takes
		isFull = true
		head, err = s.keys.Transact(ctx, key, makePlan)
	}
	return p, head, err
}

func (s *server) respond(ctx context.Context, p *plan, head int64) (*pb.TxnResponse, error) {
	response := &pb.TxnResponse{Header: s.header(head), Succeeded: p.succeeded, Responses: make([]*pb.ResponseOp, len(p.branch))}
	rev, size := head-p.changes, int64(0)
	for i, op := range p.branch {
		if isWrite(op) {
			rev = head
			response.Responses[i] = p.writeResponse(op, &pb.ResponseHeader{Revision: rev})
			continue
		}
		read, err := s.read(ctx, op.GetRequestRange(), rev)
		if err != nil {
			return nil, err
		}
		size += sizeOf(read)
		if err := checkResponseSize(size); err != nil {
			return nil, err
		}
		read.Header = &pb.ResponseHeader{Revision: rev}
		response.Responses[i] = &pb.ResponseOp{Response: &pb.ResponseOp_ResponseRange{ResponseRange: read}}
	}
	return response, nil
}
