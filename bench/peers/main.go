// Command peers measures Logbook beside what it replaces: upstream's storage on
// etcd, the same behind the cacher and, if KINE names its program, kine on SQLite.
package main

import (
	"os"
	"time"

	"github.com/logbook/logbook/bench"
	"github.com/logbook/logbook/store/apistorage"
)

func main() {
	bench.Main(bench.Suite{Backends: backends(), Goals: goals})
}

func sharingBackend() bench.Backend {
	shared := bench.Logbook(apistorage.WithSharedListItems())
	shared.Name, shared.Workloads = "logbook-shared", []string{"reads"}
	return shared
}

func backends() []bench.Backend {
	all := []bench.Backend{bench.Logbook(), sharingBackend(), replicasBackend("logbook-etcd", 1), replicasBackend("logbook-etcd-3", 3), etcdBackend, cacherBackend}
	if program := os.Getenv("KINE"); program != "" {
		all = append(all, kineBackend(program))
	}
	return all
}

var goals = []bench.Goal{
	{Backend: "logbook", Row: "Create/writers=1", Ratio: 2.5},
	{Backend: "logbook", Row: "Create/writers=16", Ratio: 5},
	{Backend: "logbook", Row: "Create/writers=256", Ratio: 6},
	{Backend: "logbook-etcd", Row: "Create/writers=256", Ratio: 2, Against: "etcd"},
	{Backend: "logbook", Row: "Update/writers=16", Ratio: 5},
	{Backend: "logbook", Row: "WriteToWatcher/p50", Ratio: 2.5},
	{Backend: "logbook", Row: "WriteToWatcher/p99", Ratio: 2.5},
	{Backend: "logbook", Row: "FanOut/watchers=1000", Ratio: 5},
	{Backend: "logbook", Row: "Get", Ratio: 30},
	{Backend: "logbook", Row: "List/page=500", Ratio: 10},
	{Backend: "logbook", Row: "List/namespace", Ratio: 2},
	{Backend: "logbook", Row: "List/indexed", Ratio: 5},
	{Backend: "logbook-shared", Row: "List/all", Ratio: 1},
	{Backend: "logbook-shared", Row: "List/exact", Ratio: 1},
	{Backend: "logbook", Row: "List/all", Ratio: 0.5},
	{Backend: "logbook", Row: "List/exact", Ratio: 0.5},
	{Backend: "logbook", Row: "Open/empty", Ratio: 5},
	{Backend: "logbook", Row: "Open/until=get", Ratio: 2},
	{Backend: "logbook", Row: "Open/until=indexed-list", Ratio: 3, Against: "cacher"},
	{Backend: "logbook", Row: "Heap/after=loading", Ratio: 2, Against: "cacher"},
	{Backend: "logbook", Row: "Heap/after=reads", Ratio: 1, Against: "cacher"},
	{Backend: "logbook", Row: "Churn/disk", AtMost: 3},
	{Backend: "logbook", Row: "Churn/write-slowest", AtMost: float64(50 * time.Millisecond)},
	{Backend: "logbook", Row: "Mixed/write-slowest", AtMost: float64(50 * time.Millisecond)},
}
