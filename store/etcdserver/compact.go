package etcdserver

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// After a compaction to revision R, etcd can still show the change at R, and the DB only those after R.
// So a client's compaction is noted in the state, and the DB's own floor stays one below it.

func (s *server) Compact(ctx context.Context, request *pb.CompactionRequest) (*pb.CompactionResponse, error) {
	head, err := s.keys.Transact(ctx, stateKey, func() (mvcc.Txn, error) {
		current, entry, err := s.readState()
		switch {
		case err != nil:
			return mvcc.Txn{}, err
		case request.Revision <= s.boundsGiven(current).oldestRead:
			return mvcc.Txn{}, rpctypes.ErrGRPCCompacted
		case request.Revision > s.head():
			return mvcc.Txn{}, rpctypes.ErrGRPCFutureRev
		}
		current.Compacted = request.Revision
		return mvcc.Txn{Meta: []mvcc.MetaOp{replaceEntry(entry, current)}, IgnoreSizeLimit: true}, nil
	})
	if err != nil {
		return nil, err
	}
	compact := s.keys.RaiseFloor
	if request.Physical {
		compact = s.store.Compact
	}
	return &pb.CompactionResponse{Header: s.header(head)}, compact(ctx, request.Revision-1)
}

// bounds says how far back clients can go.
type bounds struct {
	oldestRead   int64 // the oldest revision that can be read at
	oldestChange int64 // the oldest that a watch can start at
}

func (s *server) bounds() (bounds, error) {
	current, _, err := s.readState()
	return s.boundsGiven(current), err
}

// boundsGiven also heeds a floor that no client set: that of a limit, an import or a restore.
func (s *server) boundsGiven(current state) bounds {
	floor := s.keys.State().Floor
	if floor == record.FirstRev {
		return bounds{current.Compacted, current.Compacted}
	}
	return bounds{max(current.Compacted, floor), max(current.Compacted, floor+1)}
}

// checkRevision checks the revision that a read names. 0 names the head.
func (s *server) checkRevision(rev, head int64) error {
	if rev == 0 {
		return nil
	}
	if rev > head {
		return rpctypes.ErrGRPCFutureRev
	}
	b, err := s.bounds()
	if err == nil && rev < b.oldestRead {
		return rpctypes.ErrGRPCCompacted
	}
	return err
}
