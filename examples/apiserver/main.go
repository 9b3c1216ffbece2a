// Apiserver is a Kubernetes API server that needs no etcd and no parent cluster.
// It serves CRDs and their objects, Namespaces, and Events in both APIs.
//
//	go run ./examples/apiserver
//
// It listens on 127.0.0.1 and prints the kubectl command that reaches it. -help lists its
// flags, most of which are those of package apistorage/options. deploy/ runs it in a cluster.
//
// A second process with the same -dir waits until the first stops, and then takes over its
// port. With -etcd-servers the log is on etcd, and any number of replicas can run, each
// with a -dir of its own. A POST to /backup writes a backup under -dir.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "apiserver:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) (err error) {
	s, err := parseFlags(args)
	if err != nil {
		return err
	}

	// This call stands where a server on etcd applies its EtcdOptions. It waits
	// for the previous process, so the port and the kubeconfig come after it.
	config := newConfig()
	if err := s.storage.ApplyToWithContext(ctx, &config.Config); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.storage.Close()) }()

	access, err := openAccess(s.dir, s.address, s.port)
	if err != nil {
		return err
	}
	if err := access.applyTo(&config.Config); err != nil {
		return err
	}
	server, err := newServer(config, s.storage.DB())
	if err != nil {
		return err
	}
	server.Handler.NonGoRestfulMux.Handle("/backup", backupHandler(s.storage.DB(), filepath.Join(s.dir, "backups")))
	fmt.Printf("Serving on %s. Try:\n\n  kubectl --kubeconfig %q get namespaces\n\n", access.url(), access.kubeconfig)
	return server.PrepareRun().RunWithContext(ctx)
}
