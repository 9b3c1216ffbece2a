// Eventarchive keeps the Events of several clusters for longer than they do.
//
//	eventarchive -dir DIR [-every 10m] [-keep 3] [-ttl 720h] [-kubeconfig FILE] CONTEXT...
//
// It follows each kubeconfig context until it is interrupted. At each interval and at
// the end it writes a backup under DIR/backups. The database can be read as it runs:
//
//	logbook events DIR/live -A -w
//
// With no context it runs briefly on two in-process clusters, with generated Events.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

type options struct {
	dir, kubeconfig string
	every, ttl      time.Duration
	keep            int
	contexts        []string
}

func main() {
	var o options
	flag.StringVar(&o.dir, "dir", "", "where to keep the database and its backups; with no context, a new temporary directory by default")
	flag.StringVar(&o.kubeconfig, "kubeconfig", "", "the kubeconfig file; by default, kubectl's")
	flag.DurationVar(&o.every, "every", 10*time.Minute, "how often to write a backup")
	flag.DurationVar(&o.ttl, "ttl", 30*24*time.Hour, "how long to keep an Event after its last change")
	flag.IntVar(&o.keep, "keep", 3, "how many backups to keep")
	flag.Parse()
	o.contexts = flag.Args()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "eventarchive:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, out io.Writer) (err error) {
	if o.every <= 0 || o.ttl <= 0 || o.keep < 1 {
		return fmt.Errorf("-every is %v, -ttl %v and -keep %d: each must be positive", o.every, o.ttl, o.keep)
	}
	if len(o.contexts) == 0 {
		return demonstrate(ctx, o, out)
	}
	if o.dir == "" {
		return errors.New("-dir must say where to keep the archive")
	}
	sources, err := sourcesOf(o.kubeconfig, o.contexts)
	if err != nil {
		return err
	}
	a, err := openArchive(o, sources, out)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.db.Close()) }()
	return a.backUpUntilDone(ctx)
}
