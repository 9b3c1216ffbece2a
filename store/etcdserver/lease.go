package etcdserver

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// A lease is a metadata entry with a deadline. A key that is put with it gets that deadline
// as its expiry, so the DB deletes it as it does any object with a TTL, after a restart too.

const leasePrefix = "etcdserver/leases/"

// The bounds of a TTL in seconds, which are etcd's.
const (
	minLeaseTTL = 2
	maxLeaseTTL = 9_000_000_000
)

type lease struct {
	ID     int64 `json:"id"`
	TTL    int64 `json:"ttl"`    // in seconds, as granted
	Expiry int64 `json:"expiry"` // in Unix microseconds; 0 for a lease that does not exist
}

// remaining is never more than the TTL, though the clock may have been ahead at the grant.
func (l lease) remaining(now time.Time) time.Duration {
	return time.Duration(min(max(l.Expiry-now.UnixMicro(), 0), l.TTL*1e6)) * time.Microsecond
}

func (s *server) readLease(id int64) (l lease, _ record.Meta, _ error) {
	entry, err := s.readEntry(fmt.Sprintf("%s%016x", leasePrefix, uint64(id)), &l)
	return l, entry, err
}

// leases yields each lease with its entry, even if it has run out. It passes over an unreadable one.
func (s *server) leases() iter.Seq2[lease, record.Meta] {
	return func(yield func(lease, record.Meta) bool) {
		for listed := range s.metadata.ScanMeta(leasePrefix) {
			var l lease
			if entry, err := s.readEntry(listed.Key, &l); err == nil && !yield(l, entry) {
				return
			}
		}
	}
}

// expiryOf returns the expiry of a key that is put with the lease now.
func (s *server) expiryOf(id int64) (int64, error) {
	l, _, readErr := s.readLease(id)
	now, clockErr := s.tasks.ReadClock()
	if err := cmp.Or(readErr, clockErr); err != nil {
		return 0, err
	}
	if l.remaining(now) == 0 {
		return 0, rpctypes.ErrGRPCLeaseNotFound
	}
	return now.UnixMicro() + l.remaining(now).Microseconds(), nil
}

func (s *server) LeaseGrant(ctx context.Context, request *pb.LeaseGrantRequest) (*pb.LeaseGrantResponse, error) {
	if request.TTL > maxLeaseTTL {
		return nil, rpctypes.ErrGRPCLeaseTTLTooLarge
	}
	granted := lease{ID: cmp.Or(request.ID, 1+rand.Int64N(math.MaxInt64)), TTL: max(request.TTL, minLeaseTTL)}
	head, err := s.keys.Transact(ctx, leasePrefix, func() (mvcc.Txn, error) {
		existing, entry, readErr := s.readLease(granted.ID)
		now, clockErr := s.tasks.ReadClock()
		if err := cmp.Or(readErr, clockErr); err != nil {
			return mvcc.Txn{}, err
		}
		if existing.remaining(now) > 0 {
			return mvcc.Txn{}, rpctypes.ErrGRPCLeaseExist
		}
		granted.Expiry = now.UnixMicro() + granted.TTL*1e6
		return mvcc.Txn{Meta: []mvcc.MetaOp{replaceEntry(entry, granted)}}, nil
	})
	return &pb.LeaseGrantResponse{Header: s.header(head), ID: granted.ID, TTL: granted.TTL}, err
}

func (s *server) LeaseTimeToLive(ctx context.Context, request *pb.LeaseTimeToLiveRequest) (*pb.LeaseTimeToLiveResponse, error) {
	head, err := s.keys.Head(ctx)
	if err != nil {
		return nil, err
	}
	l, _, err := s.readLease(request.ID)
	response := &pb.LeaseTimeToLiveResponse{Header: s.header(head), ID: request.ID, TTL: -1}
	remaining := l.remaining(s.tasks.Now())
	if err != nil || remaining == 0 {
		return response, err
	}
	response.TTL, response.GrantedTTL = int64(remaining/time.Second), l.TTL
	if request.Keys {
		response.Keys, err = s.keysOf(ctx, request.ID)
	}
	return response, err
}

// keysOf looks at every key, as only a person asks for those of a lease.
func (s *server) keysOf(ctx context.Context, id int64) (keys [][]byte, _ error) {
	for r, err := range s.keys.ScanLive(ctx, mvcc.Scope{}) {
		if err != nil {
			return nil, err
		}
		if r.LineageOrImplied().Lease == id {
			keys = append(keys, []byte(r.Key))
		}
	}
	return keys, nil
}

func (s *server) LeaseLeases(ctx context.Context, _ *pb.LeaseLeasesRequest) (*pb.LeaseLeasesResponse, error) {
	head, err := s.keys.Head(ctx)
	response, now := &pb.LeaseLeasesResponse{Header: s.header(head)}, s.tasks.Now()
	for l := range s.leases() {
		if l.remaining(now) > 0 {
			response.Leases = append(response.Leases, &pb.LeaseStatus{ID: l.ID})
		}
	}
	return response, err
}

// sweepLeases removes the entries of leases that have run out, until ctx ends.
func (s *server) sweepLeases(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.tasks.After(time.Minute):
		}
		err := s.removeExpiredLeases(ctx)
		if err != nil && s.tasks.CheckOpen(ctx) == nil {
			s.tasks.Reporter().Warn("leases that have run out could not be removed; it will be retried", err)
		}
	}
}

func (s *server) removeExpiredLeases(ctx context.Context) (err error) {
	const perTxn = 512
	for more := !s.tasks.ReadOnly(); more && err == nil; {
		_, err = s.keys.Transact(ctx, leasePrefix, func() (txn mvcc.Txn, _ error) {
			now := s.tasks.Now()
			for l, entry := range s.leases() {
				if l.remaining(now) == 0 {
					txn.Meta = append(txn.Meta, mvcc.MetaOp{Expect: entry})
				}
				if len(txn.Meta) == perTxn {
					break
				}
			}
			more = len(txn.Meta) == perTxn
			return txn, nil
		})
	}
	return err
}
