package etcdserver_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcdserver"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

const (
	// patience bounds a wait for something that is sure to happen.
	patience     = time.Minute
	pollInterval = 2 * time.Millisecond
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func inMemory(t *testing.T, options ...store.Option) *store.DB {
	db := must(store.OpenMemory(options...))
	storetest.Cleanup(t, db)
	return db
}

func onDisk(t *testing.T, dir string, options ...store.Option) *store.DB {
	db := must(store.Open(dir, options...))
	storetest.Cleanup(t, db)
	return db
}

// newSocket is not under t.TempDir, whose path may be too long for one.
func newSocket(t *testing.T) (path string) {
	dir := must(os.MkdirTemp("", "etcdserver")) //nolint:usetesting // see above
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	return filepath.Join(dir, "s")
}

// serveAt returns a function that stops the server, and returns what Serve did.
func serveAt(t *testing.T, db *store.DB, socket string, config etcdserver.Config) (stop func() error) {
	listener := must(net.Listen("unix", socket))
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	served := make(chan error, 1)
	go func() { served <- etcdserver.Serve(ctx, db, listener, config) }()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-served
	})
	t.Cleanup(func() { _ = stop() })
	return stop
}

// served is a server, and a client of it.
type served struct {
	*clientv3.Client
	t      *testing.T
	socket string
	stop   func() error
}

func serve(t *testing.T, db *store.DB, config etcdserver.Config) served {
	socket := newSocket(t)
	stop := serveAt(t, db, socket, config)
	s := served{connect(t, socket), t, socket, stop}
	s.head() // by which time it has started
	return s
}

func connect(t *testing.T, socket string) *clientv3.Client {
	client := must(clientv3.New(clientv3.Config{Endpoints: []string{"unix://" + socket}, Logger: zap.NewNop(), MaxCallSendMsgSize: 64 << 20}))
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func (s served) put(key, value string, options ...clientv3.OpOption) (rev int64) {
	return must(s.Put(s.t.Context(), key, value, options...)).Header.Revision
}

func (s served) head() int64 {
	return must(s.Get(s.t.Context(), "any")).Header.Revision
}

// describe returns the keys that a Get finds.
func (s served) describe(key string, options ...clientv3.OpOption) (kvs []string) {
	for _, kv := range must(s.Get(s.t.Context(), key, options...)).Kvs {
		kvs = append(kvs, describe(kv))
	}
	return kvs
}

func describe(kv *mvccpb.KeyValue) string {
	return fmt.Sprintf("%s=%.8s created %d modified %d version %d", kv.Key, kv.Value, kv.CreateRevision, kv.ModRevision, kv.Version)
}

// rawWatch is a stream with nothing of etcd's client between the test and the server.
type rawWatch struct {
	pb.Watch_WatchClient
	t *testing.T
}

func (s served) rawWatch() rawWatch {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	s.t.Cleanup(cancel)
	return rawWatch{must(pb.NewWatchClient(s.ActiveConnection()).Watch(ctx)), s.t}
}

// create returns the answer, which must be the stream's next message.
func (w rawWatch) create(request *pb.WatchCreateRequest) *pb.WatchResponse {
	require.NoError(w.t, w.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: request}}))
	response := must(w.Recv())
	require.True(w.t, response.Created)
	return response
}

func (w rawWatch) requestProgress() error {
	return w.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}})
}

func under(prefix string) *pb.WatchCreateRequest {
	return &pb.WatchCreateRequest{Key: []byte(prefix), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(prefix))}
}
