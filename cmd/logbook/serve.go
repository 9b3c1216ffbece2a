package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcdserver"
	"github.com/logbook/logbook/store/serving"
)

// serveFlags has etcd's names for what etcd has too.
type serveFlags struct {
	database                *serving.Options
	server                  etcdserver.Config
	clientURLs, metricsURLs []string
	certificates            certificates
	autoCompaction          time.Duration
}

func serveCommand(c *console) *cobra.Command {
	f := serveFlags{database: serving.NewOptions()}
	cmd := &cobra.Command{
		Use:   "serve DIR",
		Short: "Stand in for etcd",
		Long: `Serve a database over etcd's protocol, for kube-apiserver and etcdctl. DIR is made
if it is new. The other subcommands can read it meanwhile, by resource.

It listens on loopback or on a unix socket. Any other address needs https, with
client certificates. An interrupt or SIGTERM ends it, with the exit code 0.`,
		Example: `  logbook serve ./data --listen-client-urls unix:///run/logbook.sock
  kube-apiserver --etcd-servers unix:///run/logbook.sock ...

  logbook serve --memory`,
		Args: func(cmd *cobra.Command, args []string) error {
			if f.database.Memory || cmd.Flags().Changed("data-dir") {
				return noDirectory(args)
			}
			return arguments(1, 1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				f.database.Directory = args[0]
			}
			return c.serve(cmd.Context(), f)
		},
	}
	f.add(cmd.Flags())
	return cmd
}

func noDirectory(args []string) error {
	if len(args) > 0 {
		return errors.New("give just one of DIR, --data-dir and --memory")
	}
	return nil
}

func (f *serveFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&f.database.Memory, "memory", false, "keep the database in memory alone, in place of DIR")
	flags.StringSliceVar(&f.clientURLs, "listen-client-urls", []string{"http://localhost:2379"}, "the `URLs` to serve at: http, https, unix or unixs")
	flags.StringSliceVar(&f.metricsURLs, "listen-metrics-urls", nil, "the `URLs` for /metrics, /health, /livez and /readyz")
	flags.StringSliceVar(&f.server.ClientURLs, "advertise-client-urls", nil, "the `URLs` that the member list shows (default those served at)")
	flags.StringVar(&f.server.Name, "name", "default", "the name that the member list shows")
	flags.IntVar(&f.server.MaxRequestBytes, "max-request-bytes", 3<<19, "the most that one write may take")
	flags.DurationVar(&f.server.ProgressInterval, "watch-progress-notify-interval", 5*time.Second, "how often a quiet watcher hears of the revision, if it asks to")
	flags.DurationVar(&f.autoCompaction, "auto-compaction-retention", 0, "compact the history that is older than this; 0 leaves that to kube-apiserver")
	f.certificates.addFlags(flags)

	database := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.database.AddFlags(database)
	database.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "retention" && !strings.HasPrefix(flag.Name, etcdFlags) {
			flags.AddFlag(flag)
		}
	})
	flags.Lookup("size-limit").Usage = "The most that live objects and history may take together, such as 2Gi. 0 means 8Gi."
	flags.Var(flags.Lookup("size-limit").Value, "quota-backend-bytes", "etcd's name for --size-limit")
}

// check finds the mistakes in the flags before anything is made or opened.
func (f *serveFlags) check() (clients, metrics []endpoint, err error) {
	switch {
	case f.autoCompaction < 0:
		return nil, nil, fmt.Errorf("--auto-compaction-retention is %v, and must be 0 or more", f.autoCompaction)
	case len(f.clientURLs) == 0:
		return nil, nil, errors.New("--listen-client-urls is empty")
	}
	f.database.Retention, f.server.AutoCompaction = cmp.Or(f.autoCompaction, forever), f.autoCompaction > 0
	endpoints, err := f.certificates.endpoints(slices.Concat(f.clientURLs, f.metricsURLs))
	if err := errors.Join(append(f.database.Validate(), f.server.Validate(), err)...); err != nil {
		return nil, nil, err
	}
	return endpoints[:len(f.clientURLs)], endpoints[len(f.clientURLs):], nil
}

func (c *console) serve(ctx context.Context, f serveFlags) (err error) {
	clients, metrics, err := f.check()
	if err != nil {
		return usageError{err}
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	f.database.StoreOptions = []store.Option{store.WithLogger(c.logger())}
	db, err := f.database.Open(ctx, registry) // first, as the process that has the directory may have the addresses too
	if err != nil && f.database.MustExist {
		return explainAbsence(f.database.Directory, err)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	listeners, err := listenAll(slices.Concat(clients, metrics))
	if err != nil {
		return err
	}
	if len(f.server.ClientURLs) == 0 {
		for i, e := range clients {
			f.server.ClientURLs = append(f.server.ClientURLs, e.urlOf(listeners[i]))
		}
	}
	servers, ctx := errgroup.WithContext(ctx)
	for i, e := range clients {
		config := f.server
		config.TLS = e.tls
		c.logger().Info("serving etcd's protocol", "url", e.urlOf(listeners[i]))
		servers.Go(func() error { return etcdserver.Serve(ctx, db.DB, listeners[i], config) })
	}
	for i, e := range metrics {
		listener := listeners[len(clients)+i]
		c.logger().Info("serving metrics", "url", e.urlOf(listener))
		servers.Go(func() error { return serveMetrics(ctx, listener, e.tls, db, registry) })
	}
	return servers.Wait()
}
