package main

import (
	"context"
	"errors"
	"log"
	"net"
	"path/filepath"

	"k8s.io/apiserver/pkg/registry/generic"

	"github.com/logbook/logbook/bench"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcdserver"
)

// servedBackend is etcdBackend with Logbook's server in etcd's place.
var servedBackend = bench.Backend{Name: "logbook-serve", Durability: "its journal is synced", Open: upstreamOn(startServer, generic.UndecoratedStorage)}

func startServer(ctx context.Context, dir string, _ bench.Resource) (endpoint string, stop func(), err error) {
	db, err := store.Open(filepath.Join(dir, "data"))
	if err != nil {
		return "", nil, err
	}
	listener, err := net.Listen("unix", filepath.Join(dir, "client"))
	if err != nil {
		return "", nil, errors.Join(err, db.Close())
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	served := make(chan error, 1)
	go func() { served <- etcdserver.Serve(ctx, db, listener, etcdserver.Config{}) }()
	return "unix://" + listener.Addr().String(), func() {
		cancel()
		if err := errors.Join(<-served, db.Close()); err != nil {
			log.Print(err)
		}
	}, nil
}

// servedGoals compare it with the servers that it replaces, through the same client.
func servedGoals() (all []bench.Goal) {
	writes := []string{"Create/writers=1", "Create/writers=16", "Create/writers=256", "Update/writers=16"}
	for _, row := range writes {
		all = append(all, bench.Goal{Backend: servedBackend.Name, Row: row, Ratio: 2, Against: etcdBackend.Name})
	}
	for _, row := range []string{
		"Update/listed", "WriteToWatcher/p50", "WriteToWatcher/p99", "FanOut/watchers=1000", "StreamingLists/informers=20",
		"Get", "List/page=500", "List/namespace", "List/all", "List/exact", "Open/empty", "Open/until=get", "Mixed/write-slowest", "Churn/write-slowest",
	} {
		all = append(all, bench.Goal{Backend: servedBackend.Name, Row: row, Ratio: 1, Against: etcdBackend.Name})
	}
	return all
}
