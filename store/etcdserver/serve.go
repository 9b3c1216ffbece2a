package etcdserver

import (
	"cmp"
	"context"
	"errors"
	"net"
	"runtime"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/net/netutil"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"github.com/logbook/logbook/store"
)

// What one call of Serve takes on. kube-apiserver has a connection and a watcher for each resource.
const (
	maxConnections        = 8192 // more wait to be accepted
	maxCallsPerConnection = 4096 // more wait in the client
	maxStreams            = 16384
	maxWatchers           = 65536
)

// drainTimeout is how long the calls under way have to finish.
const drainTimeout = time.Second

// Serve answers clients until ctx ends, and then returns nil. It gives the calls under way a
// second to finish, and closes the listener. It fails if the listener does, or if db is closed.
// Call it once for each listener.
//
// The first call moves a writable db to format 2, which Logbook's first release cannot open.
func Serve(ctx context.Context, db *store.DB, listener net.Listener, config Config) error {
	if listener == nil {
		return errors.New("the listener is nil")
	}
	defer func() { _ = listener.Close() }() // gRPC may have done so
	s, err := newServer(context.WithoutCancel(ctx), db, listener.Addr(), config)
	if err != nil {
		return err
	}
	if !config.AutoCompaction {
		defer s.keys.SuspendRetention()()
	}

	connected, disconnect := context.WithCancel(context.Background())
	defer disconnect()
	rpc, drained := s.newGRPCServer(), make(chan struct{})
	stop, err := s.tasks.Go(ctx, func(ctx context.Context) {
		defer close(drained)
		s.sweepLeases(ctx)
		defer time.AfterFunc(drainTimeout, disconnect).Stop()
		s.beginDrain()
		rpc.GracefulStop()
	})
	if err != nil {
		rpc.Stop()
		return err
	}
	err = rpc.Serve(netutil.LimitListener(closingListener{listener, connected}, maxConnections))
	stop()
	<-drained
	if errors.Is(err, grpc.ErrServerStopped) { // before it began
		err = nil
	}
	return cmp.Or(err, s.tasks.CheckOpen(context.Background()))
}

func (s *server) newGRPCServer() *grpc.Server {
	const (
		requestOverhead = 512 << 10 // as etcd's, so that a request just too large gets etcd's error and not gRPC's
		window          = 4 << 20   // fixed, which spares the pings that gRPC would measure the link with
	)
	options := []grpc.ServerOption{
		grpc.UnaryInterceptor(s.interceptCall),
		grpc.StreamInterceptor(s.interceptStream),
		grpc.MaxRecvMsgSize(s.config.MaxRequestBytes + requestOverhead),
		grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.StaticStreamWindowSize(window),
		grpc.StaticConnWindowSize(window),
		grpc.NumStreamWorkers(uint32(16 * runtime.GOMAXPROCS(0))), // a new goroutine would grow its stack for each call
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 2 * time.Minute}),
	}
	if s.config.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(s.config.TLS)))
	}
	rpc := grpc.NewServer(options...)
	pb.RegisterKVServer(rpc, s)
	pb.RegisterWatchServer(rpc, s)
	pb.RegisterLeaseServer(rpc, s)
	pb.RegisterMaintenanceServer(rpc, s)
	pb.RegisterClusterServer(rpc, s)
	pb.RegisterAuthServer(rpc, s)
	return rpc
}

// closingListener closes its connections when a context ends. gRPC's own Stop
// would wait for minutes on a client that has connected and says nothing.
type closingListener struct {
	net.Listener
	connected context.Context
}

func (l closingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return closingConn{conn, context.AfterFunc(l.connected, func() { _ = conn.Close() })}, nil
}

type closingConn struct {
	net.Conn
	forget func() bool
}

func (c closingConn) Close() error {
	c.forget()
	return c.Conn.Close()
}
