package etcdserver

import (
	"context"
	"net"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
)

// server has a method for each call that is served. All its state is in the DB, so several can share one.
type server struct {
	pb.UnimplementedKVServer
	pb.UnimplementedWatchServer
	pb.UnimplementedLeaseServer
	pb.UnimplementedMaintenanceServer
	pb.UnimplementedClusterServer
	pb.UnimplementedAuthServer

	config   Config
	id       uint64 // of the cluster and of its one member
	store    *objects.Store
	keys     objects.Raw
	metadata objects.Metadata
	tasks    objects.Tasks
	keyspace *mvcc.Resource

	streamSlots, watcherSlots *semaphore.Weighted

	draining   context.Context // it ends every watch, as they would never finish
	beginDrain context.CancelFunc
}

func newServer(ctx context.Context, db *store.DB, address net.Addr, config Config) (*server, error) {
	config, err := config.complete(address)
	if err != nil {
		return nil, err
	}
	inside, err := access.Store(db)
	if err != nil {
		return nil, err
	}
	s := &server{
		config: config, store: inside, keys: inside.Raw(), metadata: inside.Metadata(), tasks: inside.Tasks(),
		streamSlots: semaphore.NewWeighted(maxStreams), watcherSlots: semaphore.NewWeighted(maxWatchers),
	}
	s.draining, s.beginDrain = context.WithCancel(context.Background())
	s.id, err = s.bootstrap(ctx)
	if err != nil {
		return nil, err
	}
	s.keyspace, err = s.keys.Keyspace(ctx)
	return s, err
}

// raftTerm never changes, as there are no elections.
const raftTerm = 1

func (s *server) header(rev int64) *pb.ResponseHeader {
	return &pb.ResponseHeader{ClusterId: s.id, MemberId: s.id, Revision: rev, RaftTerm: raftTerm}
}

func (s *server) head() int64 {
	return s.keys.State().Head
}

func (s *server) interceptCall(ctx context.Context, request any, call *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if err := refusalOf(call.FullMethod); err != nil {
		return nil, err
	}
	response, err := handle(ctx, request)
	return response, asEtcdError(err)
}

func (s *server) interceptStream(service any, stream grpc.ServerStream, call *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if !s.streamSlots.TryAcquire(1) {
		return status.Errorf(codes.ResourceExhausted, "logbook: %d streams are open, which is the limit", maxStreams)
	}
	defer s.streamSlots.Release(1)
	if err := refusalOf(call.FullMethod); err != nil {
		if call.FullMethod == pb.Lease_LeaseKeepAlive_FullMethodName { // a client that is refused before it has sent reports only EOF
			_ = stream.RecvMsg(new(pb.LeaseKeepAliveRequest))
		}
		return err
	}
	return asEtcdError(handle(service, stream))
}
