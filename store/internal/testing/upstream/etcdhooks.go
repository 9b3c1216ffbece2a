//go:build kube138

package upstream

import (
	"context"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
	suite "k8s.io/apiserver/pkg/storage/testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

// Two tests of v0.38 take a client of etcd.

// etcdClientOf returns a client that can list the keys of db, and delete some in one transaction.
func etcdClientOf(db *store.DB) *clientv3.Client {
	return &clientv3.Client{KV: clientv3.NewKVFromKVClient(keysClient{store: storetest.Inside(db)}, nil)}
}

type keysClient struct {
	etcdserverpb.KVClient
	store *objects.Store
}

func (c keysClient) Range(ctx context.Context, request *etcdserverpb.RangeRequest, _ ...grpc.CallOption) (*etcdserverpb.RangeResponse, error) {
	var response etcdserverpb.RangeResponse
	for r, err := range c.store.Records().ScanLive(ctx, mvcc.Scope{Key: string(request.Key)}) {
		if err != nil {
			return nil, err
		}
		response.Kvs = append(response.Kvs, &mvccpb.KeyValue{Key: []byte(r.Key)})
	}
	return &response, nil
}

func (c keysClient) Txn(ctx context.Context, request *etcdserverpb.TxnRequest, _ ...grpc.CallOption) (*etcdserverpb.TxnResponse, error) {
	var versions []objects.Version
	for _, op := range request.Success {
		key := string(op.GetRequestDeleteRange().GetKey())
		versions = append(versions, objects.Version{Key: key, Rev: c.store.Records().Peek(key).Revision()})
	}
	return &etcdserverpb.TxnResponse{Succeeded: true}, c.store.DeleteVersions(ctx, versions)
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
