package etcdserver

import (
	"bytes"
	"cmp"
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/kube/etcdkeys"
	"github.com/logbook/logbook/store/internal/kube/sealed"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// plan is one attempt at a transaction: what it does, given the records as they are now.
type plan struct {
	server *server
	isFull bool // the database has refused an earlier attempt for lack of room

	txn       mvcc.Txn // it checks every record that the plan has read
	succeeded bool
	branch    []*pb.RequestOp
	replaced  []*record.Record // by the branch's write
	changes   int64            // the revisions that the write takes
}

func (p *plan) decide(ctx context.Context, request *pb.TxnRequest) (err error) {
	p.txn.Ops = make([]mvcc.Op, 0, len(request.Compare)+1)
	p.succeeded, p.branch = true, request.Success
	for _, c := range request.Compare {
		if !isTrue(c, p.read(bound(c.Key))) {
			p.succeeded, p.branch = false, request.Failure
			break
		}
	}
	for _, op := range p.branch {
		switch op := op.Request.(type) {
		case *pb.RequestOp_RequestRange:
			err = p.server.checkRevision(op.RequestRange.Revision, p.server.head())
		case *pb.RequestOp_RequestPut:
			err = p.put(ctx, op.RequestPut)
		case *pb.RequestOp_RequestDeleteRange:
			err = p.delete(ctx, rangeOf(op.RequestDeleteRange.Key, op.RequestDeleteRange.RangeEnd))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// read returns the live record of key, or nil, and makes the transaction depend on it.
func (p *plan) read(key string) *record.Record {
	r := p.server.keys.Peek(key)
	p.txn.Ops = append(p.txn.Ops, mvcc.Op{Action: mvcc.Check, Key: key, Expect: r.Revision()})
	return r
}

// isTrue reports whether a comparison holds for a record, which is nil for an absent key.
func isTrue(c *pb.Compare, r *record.Record) bool {
	var lineage record.Lineage
	if r != nil {
		lineage = r.LineageOrImplied()
	}
	var order int
	switch c.Target {
	case pb.Compare_MOD:
		order = cmp.Compare(r.Revision(), c.GetModRevision())
	case pb.Compare_CREATE:
		order = cmp.Compare(lineage.CreateRev, c.GetCreateRevision())
	case pb.Compare_VERSION:
		order = cmp.Compare(lineage.Version, c.GetVersion())
	case pb.Compare_LEASE:
		order = cmp.Compare(lineage.Lease, c.GetLease())
	case pb.Compare_VALUE:
		if r == nil {
			return false
		}
		order = bytes.Compare(r.Value, c.GetValue())
	}
	switch c.Result {
	case pb.Compare_EQUAL:
		return order == 0
	case pb.Compare_NOT_EQUAL:
		return order != 0
	case pb.Compare_GREATER:
		return order > 0
	case pb.Compare_LESS:
		return order < 0
	}
	return true // as on etcd
}

func (p *plan) put(ctx context.Context, request *pb.PutRequest) (err error) {
	key := string(request.Key)
	current := p.read(key)
	op := mvcc.Op{Action: mvcc.Put, Key: key, Expect: current.Revision(), Value: request.Value, Lease: request.Lease}
	if request.Lease != 0 {
		op.Expiry, err = p.server.expiryOf(request.Lease)
		if err != nil {
			return err
		}
	}
	switch {
	case current != nil:
		p.replaced = []*record.Record{current}
		if request.IgnoreValue {
			op.Value = current.Value
		}
		if request.IgnoreLease {
			op.Lease, op.Expiry = current.LineageOrImplied().Lease, current.Expiry
		}
		op.Terminating = p.isFull && mayBeStepOfDeletion(op.Value, current.Value) // only then is it worth decoding
	case request.IgnoreValue || request.IgnoreLease:
		return rpctypes.ErrGRPCKeyNotFound
	default:
		p.txn.Meta = p.server.catalogue(ctx, key, op.Value)
	}
	p.txn.Ops, p.changes = append(p.txn.Ops, op), 1
	return nil
}

// mayBeStepOfDeletion gives an encrypted object the benefit of the doubt, or one with a finalizer could never go.
func mayBeStepOfDeletion(value, previous []byte) bool {
	header := etcdkeys.Header(value)
	if key := sealed.KeyOf(value); key != sealed.Plain && key != sealed.Unknown {
		header.DeletionTimestamp = &metav1.Time{}
	}
	return objects.IsStepOfDeletion(&header, len(value)-len(previous))
}

// catalogue notes which resource a new object is of, so that it can be read without its apiserver.
func (s *server) catalogue(ctx context.Context, key string, value []byte) []mvcc.MetaOp {
	return s.keys.Infer(ctx, key, func() (string, catalogue.Description) {
		found := etcdkeys.Identify(key, value)
		return found.Prefix, catalogue.Description{Group: found.Group, Resource: found.Plural, Kind: found.Kind, Namespaced: found.Namespaced}
	})
}

func (p *plan) delete(ctx context.Context, keys keyRange) error {
	if !keys.scope.Single {
		if err := p.readRange(ctx, keys); err != nil {
			return err
		}
	} else if current := p.read(keys.start); current != nil {
		p.replaced = []*record.Record{current}
	}
	for _, r := range p.replaced {
		p.txn.Ops = append(p.txn.Ops, mvcc.Op{Action: mvcc.Delete, Key: r.Key, Expect: r.Rev})
	}
	p.changes = int64(len(p.replaced))
	return nil
}

// readRange finds the records to delete, and makes the transaction depend on there being no others.
func (p *plan) readRange(ctx context.Context, keys keyRange) error {
	head := p.server.head()
	p.txn.Bulk, p.txn.Unchanged = true, &mvcc.Range{Scope: keys.scope, Start: keys.start, Rev: head}
	for r, err := range p.server.keys.Scan(ctx, keys.scope, keys.start, head, 0) {
		if apierrors.IsResourceExpired(err) {
			return mvcc.ErrConflict
		}
		if err != nil {
			return err
		}
		p.replaced = append(p.replaced, r)
	}
	return nil
}

func (p *plan) writeResponse(op *pb.RequestOp, header *pb.ResponseHeader) *pb.ResponseOp {
	if request := op.GetRequestPut(); request != nil {
		response := &pb.PutResponse{Header: header}
		if request.PrevKv && len(p.replaced) > 0 {
			response.PrevKv = keyValue(p.replaced[0])
		}
		return &pb.ResponseOp{Response: &pb.ResponseOp_ResponsePut{ResponsePut: response}}
	}
	response := &pb.DeleteRangeResponse{Header: header, Deleted: p.changes}
	if op.GetRequestDeleteRange().PrevKv {
		for _, r := range p.replaced {
			response.PrevKvs = append(response.PrevKvs, keyValue(r))
		}
	}
	return &pb.ResponseOp{Response: &pb.ResponseOp_ResponseDeleteRange{ResponseDeleteRange: response}}
}
