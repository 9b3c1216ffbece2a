package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/registry/generic"

	"github.com/logbook/logbook/bench"
)

// kineBackend runs kine as a program, since importing it would move this module's
// versions of etcd and gRPC. So its heap is not counted.
func kineBackend(program string) bench.Backend {
	start := func(ctx context.Context, dir string, r bench.Resource) (string, func(), error) {
		socket := filepath.Join(dir, "client")
		const defaultsButForSync = "?_journal_mode=WAL&_busy_timeout=30000&_synchronous=FULL&_txlock=immediate&_stmt_cache_size=20&cache=shared"
		cmd := exec.Command(program, "--listen-address=unix://"+socket, "--metrics-bind-address=0", "--compact-interval="+r.History.String(),
			"--endpoint=sqlite://"+filepath.Join(dir, "state.db")+defaultsButForSync)
		if err := cmp.Or(os.RemoveAll(socket), cmd.Start()); err != nil {
			return "", nil, err
		}
		stop := func() {
			_ = cmd.Process.Signal(os.Interrupt)
			_ = cmd.Wait() // which reports the signal
		}
		err := wait.PollUntilContextTimeout(ctx, time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			_, err := os.Stat(socket)
			return err == nil, nil
		})
		if err != nil {
			stop()
			return "", nil, fmt.Errorf("kine did not start: %w", err)
		}
		return "unix://" + socket, stop, nil
	}
	return bench.Backend{Name: "kine", Peer: true, Durability: "SQLite's write-ahead log is synced (synchronous=FULL)", Open: upstreamOn(start, generic.UndecoratedStorage)}
}
