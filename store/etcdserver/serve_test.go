package etcdserver_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/client-go/util/cert"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcdserver"
)

// mislabelled is a unix socket that claims another address.
type mislabelled struct {
	net.Listener
	address net.Addr
}

func (l mislabelled) Addr() net.Addr { return l.address }

func tcpAddress(ip string) net.Addr { return &net.TCPAddr{IP: net.ParseIP(ip), Port: 2379} }

func TestAnAddressThatOthersCanReachNeedsClientCertificates(t *testing.T) {
	db := inMemory(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	try := func(address net.Addr, config *tls.Config) error {
		return etcdserver.Serve(ended, db, mislabelled{must(net.Listen("unix", newSocket(t))), address}, etcdserver.Config{TLS: config})
	}
	withAuth := func(auth tls.ClientAuthType, authorities *x509.CertPool) *tls.Config {
		return &tls.Config{Certificates: []tls.Certificate{{}}, ClientAuth: auth, ClientCAs: authorities}
	}
	for _, address := range []net.Addr{tcpAddress("0.0.0.0"), tcpAddress("::"), tcpAddress("192.0.2.1"), &net.UDPAddr{}} {
		for _, config := range []*tls.Config{
			nil, withAuth(tls.NoClientCert, x509.NewCertPool()), withAuth(tls.RequireAnyClientCert, x509.NewCertPool()), withAuth(tls.RequireAndVerifyClientCert, nil),
		} {
			assert.ErrorContains(t, try(address, config), "needs TLS with client certificates", address)
		}
		assert.NoError(t, try(address, withAuth(tls.RequireAndVerifyClientCert, x509.NewCertPool())))
	}
	assert.NoError(t, try(tcpAddress("127.0.0.1"), nil))
	assert.NoError(t, try(tcpAddress("::1"), nil))
}

func TestAConfigThatIsChosenForAClientMustVerifyItToo(t *testing.T) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("logbook.test", nil, nil)
	require.NoError(t, err)
	roots := must(cert.NewPoolFromBytes(certificate))
	lax := &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(certificate, key))}}
	config := etcdserver.Config{TLS: &tls.Config{
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: roots,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return lax, nil },
	}}
	db := inMemory(t)
	handshake := func(ip string) error {
		socket := newSocket(t)
		listener := mislabelled{must(net.Listen("unix", socket)), tcpAddress(ip)}
		ctx, cancel := context.WithCancel(t.Context())
		var serving sync.WaitGroup
		serving.Go(func() { assert.NoError(t, etcdserver.Serve(ctx, db, listener, config)) })
		defer serving.Wait()
		defer cancel()
		conn := tls.Client(must(net.Dial("unix", socket)), &tls.Config{RootCAs: roots, ServerName: "logbook.test", NextProtos: []string{"h2"}})
		defer conn.Close()
		return conn.Handshake()
	}
	assert.NoError(t, handshake("127.0.0.1"))
	assert.Error(t, handshake("192.0.2.1"))
}

func TestBadArgumentsAreRefused(t *testing.T) {
	db := inMemory(t)
	try := func(db *store.DB, config etcdserver.Config) error {
		socket := newSocket(t)
		defer assert.NoFileExists(t, socket, "the listener is closed")
		return etcdserver.Serve(t.Context(), db, must(net.Listen("unix", socket)), config)
	}
	assert.ErrorContains(t, try(db, etcdserver.Config{MaxRequestBytes: -1}), "must be 1 to")
	assert.ErrorContains(t, try(db, etcdserver.Config{ProgressInterval: time.Millisecond}), "at least 100ms")
	assert.ErrorContains(t, try(db, etcdserver.Config{TLS: &tls.Config{}}), "no certificate")
	assert.Error(t, try(nil, etcdserver.Config{}))
	assert.ErrorContains(t, etcdserver.Serve(t.Context(), db, nil, etcdserver.Config{}), "listener is nil")
	require.NoError(t, db.Close())
	assert.ErrorIs(t, try(db, etcdserver.Config{}), store.ErrClosed)
}

func TestServeEndsWithTheDatabase(t *testing.T) {
	db := inMemory(t)
	s := serve(t, db, etcdserver.Config{})
	w := s.rawWatch()
	w.create(under("/a/"))
	require.NoError(t, db.Close())
	_, err := w.Recv()
	assert.Equal(t, codes.Unavailable, status.Code(err), "so that a client watches again")
	assert.ErrorIs(t, s.stop(), store.ErrClosed)
}

// gatedClock holds up the first reading after shut is called.
type gatedClock struct {
	mu              sync.Mutex
	reached, opened chan struct{}
}

func (c *gatedClock) shut() (reached, opened chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reached, c.opened = make(chan struct{}), make(chan struct{})
	return c.reached, c.opened
}

func (c *gatedClock) Now() time.Time {
	c.mu.Lock()
	reached, opened := c.reached, c.opened
	c.reached = nil
	c.mu.Unlock()
	if reached != nil {
		close(reached)
		<-opened
	}
	return time.Now()
}

func (c *gatedClock) After(time.Duration) <-chan time.Time { return nil }

func TestAWriteUnderWayIsAnsweredBeforeServeEnds(t *testing.T) {
	clock := &gatedClock{}
	s := serve(t, inMemory(t, store.WithClock(clock)), etcdserver.Config{})
	w := s.rawWatch()
	w.create(under("/a/"))

	reached, opened := clock.shut()
	var calls sync.WaitGroup
	calls.Go(func() { assert.EqualValues(t, 2, s.put("b", "")) })
	<-reached
	calls.Go(func() { assert.NoError(t, s.stop()) })
	_, err := w.Recv() // which shows that the drain has begun
	assert.Equal(t, codes.Unavailable, status.Code(err))
	close(opened)
	calls.Wait()
}

func TestServeDoesNotWaitForClientsThatAreStalledOrSilent(t *testing.T) {
	s := serve(t, inMemory(t), etcdserver.Config{})
	silent := must(net.Dial("unix", s.socket))
	defer silent.Close()
	must(silent.Read(make([]byte, 1))) // the server's greeting
	s.rawWatch().create(under("/a/"))
	for range 200 {
		s.put("/a/1", strings.Repeat("x", 100_000))
	}

	stopped := make(chan error, 1)
	go func() { stopped <- s.stop() }()
	select {
	case err := <-stopped:
		assert.NoError(t, err)
	case <-time.After(patience / 2): // gRPC would wait two minutes for the one, and for ever for the other
		t.Error("Serve is still running")
	}
}

func TestStatusAndTheMemberListAgree(t *testing.T) {
	s := serve(t, onDisk(t, t.TempDir()), etcdserver.Config{Name: "first"})
	s.put("a", "1")
	state, members := must(s.Status(t.Context(), s.Endpoints()[0])), must(s.MemberList(t.Context())).Members
	require.Len(t, members, 1)
	assert.Equal(t, []any{"first", s.Endpoints(), state.Leader, state.Leader}, []any{members[0].Name, members[0].ClientURLs, members[0].ID, state.Header.MemberId})
	assert.Equal(t, []int64{2, 2, 8 << 30}, []int64{state.Header.Revision, state.DbSizeInUse, state.DbSizeQuota})
	assert.Greater(t, state.DbSize, state.DbSizeInUse)
	assert.Empty(t, state.Errors)
}
