// Command endtoend measures one apiserver with a custom resource, on Logbook and on
// etcd with the cacher. client-go drives it over HTTP, with writers, informers and listers.
//
// The server is a process of its own, and etcd is embedded in it, so its CPU
// time and memory include etcd's. Those figures need Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if backend := os.Getenv(backendVariable); backend != "" {
		return serve(ctx, backend, os.Getenv(dirVariable))
	}
	var size size
	flag.IntVar(&size.objects, "objects", 2000, "how many objects there are: a multiple of 100")
	flag.IntVar(&size.updates, "updates", 4000, "how many updates are timed")
	flag.IntVar(&size.writers, "writers", 16, "how many writers make them")
	flag.IntVar(&size.informers, "informers", 3, "how many informers follow them")
	runs := flag.Int("runs", 3, "how many runs the medians are of")
	dir := flag.String("dir", os.TempDir(), "a directory on the disk to measure")
	flag.Parse()
	if min(size.objects, size.updates, size.writers, size.informers, *runs) < 1 || size.objects%perNamespace != 0 || size.writers > size.objects {
		return errors.New("each size must be positive, and -objects a multiple of 100 and at least -writers")
	}

	results := map[string][]figures{}
	for run := 1; run <= *runs; run++ { // outermost, so that all backends share a slow spell of the machine
		for _, backend := range backends {
			fmt.Fprintf(os.Stderr, "run %d of %d: %s\n", run, *runs, backend)
			measured, err := measure(ctx, backend, *dir, size)
			if err != nil {
				return fmt.Errorf("%s: %w", backend, err)
			}
			results[backend] = append(results[backend], measured)
		}
	}
	return writeTable(os.Stdout, size, results)
}

func measure(ctx context.Context, backend, parent string, size size) (_ figures, err error) {
	dir, err := os.MkdirTemp(parent, "bench")
	if err != nil {
		return figures{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	server, err := startServer(ctx, backend, dir)
	if err != nil {
		return figures{}, err
	}
	defer func() { err = errors.Join(err, server.stop()) }()
	return runLoad(ctx, server, size)
}
