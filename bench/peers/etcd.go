package main

import (
	"context"
	"errors"

	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/feature"

	"github.com/logbook/logbook/bench"
	"github.com/logbook/logbook/bench/peers/internal/etcdmember"
)

const etcdDurability = "etcd's write-ahead log is synced"

var (
	etcdBackend   = bench.Backend{Name: "etcd", Peer: true, Durability: etcdDurability, Open: upstreamOn(startEtcd, generic.UndecoratedStorage)}
	cacherBackend = bench.Backend{Name: "cacher", Peer: true, Durability: etcdDurability, Open: upstreamOn(startEtcd, withCacher)}
)

// server starts something that speaks etcd's protocol.
type server func(ctx context.Context, dir string, r bench.Resource) (endpoint string, stop func(), err error)

func upstreamOn(start server, decorator generic.StorageDecorator) func(context.Context, string, bench.Resource) (storage.Interface, func() error, error) {
	return func(ctx context.Context, dir string, r bench.Resource) (storage.Interface, func() error, error) {
		endpoint, stop, err := start(ctx, dir, r)
		if err != nil {
			return nil, nil, err
		}
		s, destroy, err := r.Decorate(decorator, endpoint)
		if err != nil {
			stop()
			return nil, nil, err
		}
		return awaitsFeatureCheck{s}, func() error { destroy(); stop(); return nil }, nil
	}
}

var withCacher = registry.StorageWithCacher()

// awaitsFeatureCheck is not ready until upstream has found that etcd reports its progress.
// Before that, the cacher leaves each consistent list to etcd.
type awaitsFeatureCheck struct {
	storage.Interface
}

func (s awaitsFeatureCheck) ReadinessCheck() error {
	if _, isCacher := s.Interface.(interface{ Stop() }); isCacher && !feature.DefaultFeatureSupportChecker.Supports(storage.RequestWatchProgress) {
		return errors.New("etcd's features are not known yet")
	}
	return s.Interface.ReadinessCheck()
}

func startEtcd(ctx context.Context, dir string, _ bench.Resource) (endpoint string, stop func(), err error) {
	return etcdmember.Start(ctx, dir)
}
