// Command peers measures Logbook beside what it replaces: upstream's storage on
// etcd, the same behind the cacher and, if KINE names its program, kine on SQLite.
package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/bench"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
)

func main() {
	bench.Main(bench.Suite{Backends: backends(), Goals: slices.Concat(goals, servedGoals())})
}

func sharingBackend() bench.Backend {
	shared := bench.Logbook(apistorage.WithSharedListItems())
	shared.Name, shared.Workloads = "logbook-shared", []string{"changing", "informers", "reads", "first-reads", "mixed"}
	return shared
}

// roomyBackend shows what becomes of reads when all the objects stay decoded, as they do in the cacher.
var roomyBackend = bench.Backend{
	Name: "logbook-roomy", Durability: "its journal is synced", Workloads: []string{"reads"},
	Open: func(_ context.Context, dir string, r bench.Resource) (storage.Interface, func() error, error) {
		db, err := store.Open(dir, store.WithRetention(r.History), store.WithDecodedLimit(4<<30))
		if err != nil {
			return nil, nil, err
		}
		s, _, err := r.Decorate(apistorage.Decorator(db, apistorage.WithSharedListItems()))
		if err != nil {
			return nil, nil, errors.Join(err, db.Close())
		}
		return s, db.Close, nil
	},
}

func backends() []bench.Backend {
	all := []bench.Backend{
		bench.Logbook(), sharingBackend(), roomyBackend, servedBackend,
		replicasBackend("logbook-etcd", 1), replicasBackend("logbook-etcd-3", 3), etcdBackend, cacherBackend,
	}
	if program := os.Getenv("KINE"); program != "" {
		all = append(all, kineBackend(program))
	}
	return all
}

var goals = []bench.Goal{
	{Kind: "events", Backend: "logbook", Row: "Create/writers=1", Ratio: 4},
	{Kind: "events", Backend: "logbook", Row: "Create/writers=16", Ratio: 5},
	{Kind: "events", Backend: "logbook", Row: "Create/writers=256", Ratio: 6},
	{Kind: "events", Backend: "logbook-etcd", Row: "Create/writers=256", Ratio: 2, Against: "etcd"},
	{Kind: "events", Backend: "logbook", Row: "Update/writers=16", Ratio: 5},
	{Kind: "events", Backend: "logbook", Row: "WriteToWatcher/p50", Ratio: 2.5},
	{Kind: "events", Backend: "logbook", Row: "WriteToWatcher/p99", Ratio: 2.5},
	{Kind: "events", Backend: "logbook", Row: "FanOut/watchers=1000", Ratio: 5},
	{Kind: "events", Backend: "logbook", Row: "Get/first", Ratio: 30},
	{Kind: "events", Backend: "logbook", Row: "List/page=500/first", Ratio: 10},
	{Kind: "events", Backend: "logbook-shared", Row: "List/namespace", Ratio: 2},
	{Kind: "events", Backend: "logbook", Row: "List/indexed", Ratio: 5},
	{Kind: "events", Backend: "logbook-shared", Row: "List/all", Ratio: 1.5},
	{Kind: "events", Backend: "logbook-shared", Row: "List/exact", Ratio: 1},
	{Kind: "events", Backend: "logbook", Row: "List/all", Ratio: 0.5},
	{Kind: "events", Backend: "logbook", Row: "List/exact", Ratio: 0.5},
	{Kind: "events", Backend: "logbook", Row: "Open/empty", Ratio: 5},
	{Kind: "events", Backend: "logbook", Row: "Open/until=get", Ratio: 2},
	{Kind: "events", Backend: "logbook", Row: "Open/until=indexed-list", Ratio: 3, Against: "cacher"},
	{Kind: "events", Backend: "logbook", Row: "Heap/after=loading", Ratio: 2, Against: "cacher"},
	{Kind: "events", Backend: "logbook-shared", Row: "Heap/after=reads", Ratio: 1, Against: "cacher"},

	{Kind: "pods", Backend: "logbook", Row: "Create/writers=16", Ratio: 3},
	{Kind: "pods", Backend: "logbook-shared", Row: "Update/listed", Ratio: 3},
	{Kind: "pods", Backend: "logbook-shared", Row: "List/all/changed", Ratio: 1},
	{Kind: "pods", Backend: "logbook-shared", Row: "List/all", Ratio: 1.5},
	{Kind: "pods", Backend: "logbook-shared", Row: "List/namespace", Ratio: 3},
	{Kind: "pods", Backend: "logbook-shared", Row: "StreamingLists/informers=20", Ratio: 3},
	{Kind: "pods", Backend: "logbook-shared", Row: "Heap/after=reads", Ratio: 1 / 1.25, Against: "cacher"},
	{Kind: "pods", Backend: "logbook-shared", Row: "Heap/after=informers", Ratio: 1 / 1.25, Against: "cacher"},

	{Backend: "logbook-shared", Row: "Mixed/write-slowest", AtMost: float64(50 * time.Millisecond)},
	{Backend: "logbook", Row: "Churn/disk", AtMost: 3},
	{Backend: "logbook", Row: "Churn/write-slowest", AtMost: float64(50 * time.Millisecond)},
	{Backend: "logbook", Row: "Mixed/write-slowest", AtMost: float64(50 * time.Millisecond)},
}
