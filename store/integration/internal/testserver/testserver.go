// Package testserver takes the place of k8s.io/apiserver's package of that name, from
// which upstream's tests get their etcd. It gives them Logbook's server instead.
package testserver

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	storagetesting "k8s.io/apiserver/pkg/storage/testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcdserver"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

// NewTestConfig returns a config of which only WatchProgressNotifyInterval has an effect.
func NewTestConfig(testing.TB) *embed.Config {
	return &embed.Config{}
}

// RunEtcd serves a new database on disk until the test ends, and returns a client that counts its reads.
func RunEtcd(t testing.TB, config *embed.Config) *kubernetes.Client {
	var options etcdserver.Config
	if config != nil {
		options.ProgressInterval = config.WatchProgressNotifyInterval
	}
	db, err := store.Open(t.TempDir())
	require.NoError(t, err)
	storetest.Cleanup(t, db)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)

	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- etcdserver.Serve(ctx, db, listener, options) }()
	t.Cleanup(func() {
		stop()
		assert.NoError(t, <-served)
	})

	client, err := kubernetes.New(clientv3.Config{Endpoints: []string{"http://" + listener.Addr().String()}, Logger: zap.NewNop()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	lists := storagetesting.NewKubernetesRecorder(client.Kubernetes)
	client.Kubernetes, client.KV = lists, storagetesting.NewKVRecorder(client.KV, lists)
	return client
}
