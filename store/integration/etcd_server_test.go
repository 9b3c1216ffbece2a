package integration

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"google.golang.org/grpc"
)

// patience bounds a wait for something that is sure to happen.
const patience = 2 * time.Minute

// must is for calls that set a test up.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// TestMain runs more tests at once than there are cores, as most of them wait for a time-out or an election.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "24"); err != nil { // the command line is parsed later, and wins
		panic(err)
	}
	slog.SetLogLoggerLevel(slog.LevelWarn)
	m.Run()
}

var portsTried atomic.Int64

// freeAddress is for a server that is not listening yet, and may stop and start. Meanwhile the system could give
// a port that it has chosen itself to any other socket. So these come in turn from below the range that it chooses from.
func freeAddress() string {
	const lowest, count, perProcess = 12_000, 20_000, 1_000
	for {
		address := fmt.Sprint("127.0.0.1:", lowest+(int64(os.Getpid())*perProcess+portsTried.Add(1))%count)
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
}

// etcdCluster is real etcd members in this process.
type etcdCluster struct {
	t       *testing.T
	configs []*embed.Config
	members []*embed.Etcd // nil while stopped
	servers []atomic.Pointer[grpc.Server]
}

func startEtcd(t *testing.T, size int, adjust ...func(*embed.Config)) *etcdCluster {
	c := &etcdCluster{t: t, members: make([]*embed.Etcd, size), servers: make([]atomic.Pointer[grpc.Server], size)}
	var peers []string
	for i := range size {
		config := embed.NewConfig()
		config.Name, config.Dir = fmt.Sprint("m", i), t.TempDir()
		config.ZapLoggerBuilder, config.UnsafeNoFsync = embed.NewZapLoggerBuilder(zap.NewNop()), true
		config.ServiceRegister = c.servers[i].Store
		config.GRPCAdditionalServerOptions = []grpc.ServerOption{grpc.WaitForHandlers(true)}
		if size == 1 { // it has only itself to elect
			config.TickMs, config.ElectionMs = 20, 100
		}
		config.ListenClientUrls = []url.URL{{Scheme: "http", Host: freeAddress()}}
		config.ListenPeerUrls = []url.URL{{Scheme: "http", Host: freeAddress()}}
		for _, change := range adjust {
			change(config)
		}
		config.AdvertiseClientUrls, config.AdvertisePeerUrls = config.ListenClientUrls, config.ListenPeerUrls
		c.configs, peers = append(c.configs, config), append(peers, config.Name+"="+config.ListenPeerUrls[0].String())
	}
	t.Cleanup(func() {
		for i := range size {
			c.stop(i)
		}
	})
	for i, config := range c.configs {
		config.InitialCluster = strings.Join(peers, ",")
		c.start(i)
	}
	c.awaitReady()
	return c
}

func (c *etcdCluster) awaitReady() {
	for _, member := range c.members {
		select {
		case <-member.Server.ReadyNotify():
		case <-time.After(patience):
			c.t.Error("etcd did not become ready")
		}
	}
}

// leader returns -1 if there is none.
func (c *etcdCluster) leader() int {
	return slices.IndexFunc(c.members, func(m *embed.Etcd) bool { return m != nil && m.Server.Leader() == m.Server.MemberID() })
}

// client returns a new client, which is closed before the members are.
func (c *etcdCluster) client(t *testing.T, adjust ...func(*clientv3.Config)) *clientv3.Client {
	config := clientv3.Config{Endpoints: c.endpoints(), Logger: zap.NewNop()}
	for _, change := range adjust {
		change(&config)
	}
	client := must(clientv3.New(config))
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func (c *etcdCluster) start(i int) {
	c.servers[i].Store(nil)
	c.members[i] = must(embed.StartEtcd(c.configs[i]))
}

func (c *etcdCluster) stop(i int) {
	if c.members[i] != nil {
		c.members[i].Close()
		c.members[i] = nil
	}
}

// kill stops a member as a signal would: with requests under way, and without handing over the lead.
// Its connections are cut first, as etcd panics on a request that comes after its file is closed.
func (c *etcdCluster) kill(i int) {
	for c.servers[i].Load() == nil { // etcd sets it up in the background, just after it is ready
		runtime.Gosched()
	}
	cutStreams(c.servers[i].Load())
	c.members[i].Server.HardStop()
	c.stop(i)
}

// cutStreams stops a server, as often as it takes. With TLS the connections are not gRPC's own and stay
// open, so a client can begin a stream while Stop waits for the others, and Stop would wait for that for ever.
func cutStreams(server *grpc.Server) {
	ctx, stopped := context.WithCancel(context.Background())
	defer stopped()
	for ctx.Err() == nil {
		go func() {
			server.Stop()
			stopped()
		}()
		select {
		case <-ctx.Done():
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (c *etcdCluster) endpoints() (all []string) {
	for _, config := range c.configs {
		all = append(all, config.ListenClientUrls[0].String())
	}
	return all
}
