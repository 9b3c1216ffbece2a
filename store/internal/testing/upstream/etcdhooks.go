//go:build kube138

package upstream

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
	suite "k8s.io/apiserver/pkg/storage/testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcdserver"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

// Two tests of v0.38 take a client of etcd.

// etcdClientOf serves db over etcd's protocol until the test ends.
func etcdClientOf(t *testing.T, db *store.DB) *clientv3.Client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	served := make(chan error)
	go func() { served <- etcdserver.Serve(t.Context(), db, listener, etcdserver.Config{}) }()
	t.Cleanup(func() { assert.NoError(t, <-served) })

	client, err := clientv3.NewFromURL("http://" + listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// countedStorage is for the test that counts requests to etcd, of which apistorage makes none. It reports one
// read for each call, one conflict for each attempt that a rival has overtaken, and one write for each that was stored.
type countedStorage struct {
	*hookedStorage
	recorder *suite.KubernetesRecorder
}

func newCountedStorage(s *hookedStorage) countedStorage {
	return countedStorage{s, suite.NewKubernetesRecorder(noEtcd{})}
}

func (s countedStorage) GuaranteedUpdate(
	ctx context.Context, key string, out runtime.Object, ignoreNotFound bool, preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	return s.count(ctx, key, func(afterCallback func()) error {
		return s.hookedStorage.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions,
			func(obj runtime.Object, stored storage.ResponseMeta) (runtime.Object, *uint64, error) {
				defer afterCallback()
				return update(obj, stored)
			}, cached)
	})
}

func (s countedStorage) Delete(
	ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, cached runtime.Object, opts storage.DeleteOptions,
) error {
	return s.count(ctx, key, func(afterCallback func()) error {
		return s.hookedStorage.Delete(ctx, key, out, preconditions, func(ctx context.Context, obj runtime.Object) error {
			defer afterCallback()
			return validate(ctx, obj)
		}, cached, opts)
	})
}

func (s countedStorage) count(ctx context.Context, key string, call func(afterCallback func()) error) error {
	revision := func() int64 { return storetest.Inside(s.db).Records().Peek(key).Revision() }
	seen := revision()
	reportIfChanged := func(outcome string) {
		if now := revision(); now != seen {
			seen = now
			_, _ = s.recorder.OptimisticPut(ctx, outcome, nil, 0, kubernetes.PutOptions{})
		}
	}
	_, _ = s.recorder.Get(ctx, key, kubernetes.GetOptions{})
	defer reportIfChanged(stored)
	return call(func() { reportIfChanged(overtaken) })
}

const stored, overtaken = "stored", "overtaken"

// noEtcd answers the recorder. It takes the outcome of a write in place of its key.
type noEtcd struct {
	kubernetes.Interface
}

func (noEtcd) Get(context.Context, string, kubernetes.GetOptions) (kubernetes.GetResponse, error) {
	return kubernetes.GetResponse{}, nil
}

func (noEtcd) OptimisticPut(_ context.Context, outcome string, _ []byte, _ int64, _ kubernetes.PutOptions) (kubernetes.PutResponse, error) {
	return kubernetes.PutResponse{Succeeded: outcome == stored}, nil
}
