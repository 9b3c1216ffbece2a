package main

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/bench"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
	"github.com/logbook/logbook/store/etcd"
)

// replicasBackend is Logbook with its log on the etcd that the peers have. Each replica has a client of its own.
func replicasBackend(name string, count int) bench.Backend {
	open := func(ctx context.Context, dir string, r bench.Resource) (storage.Interface, func() error, error) {
		endpoint, stopEtcd, err := startEtcd(ctx, dir, r)
		if err != nil {
			return nil, nil, err
		}
		set := &replicaSet{}
		stop := func() error { defer stopEtcd(); return set.close() }
		for range count {
			if err := set.add(ctx, endpoint, r); err != nil {
				return nil, nil, errors.Join(err, stop())
			}
		}
		return set, stop, nil
	}
	return bench.Backend{Name: name, Durability: etcdDurability, Open: open, Workloads: []string{"create", "update", "latency"}}
}

// replicaSet sends each write to the next replica, as a load balancer might, and all else to the first.
type replicaSet struct {
	storage.Interface
	all     []storage.Interface
	writes  atomic.Uint64
	closers []io.Closer
}

func (s *replicaSet) add(ctx context.Context, endpoint string, r bench.Resource) error {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, client)
	db, err := etcd.Open(ctx, etcd.Config{Client: client, Prefix: "/logbook/"}, store.WithRetention(r.History))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, db)
	replica, _, err := r.Decorate(apistorage.Decorator(db))
	s.all = append(s.all, replica)
	s.Interface = s.all[0]
	return err
}

func (s *replicaSet) close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer.Close())
	}
	return err
}

func (s *replicaSet) next() storage.Interface {
	return s.all[s.writes.Add(1)%uint64(len(s.all))]
}

func (s *replicaSet) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	return s.next().Create(ctx, key, obj, out, ttl)
}

func (s *replicaSet) GuaranteedUpdate(
	ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, suggestion runtime.Object,
) error {
	return s.next().GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, update, suggestion)
}
