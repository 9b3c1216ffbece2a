// Apiserver is a Kubernetes API server with no etcd and no parent cluster. It
// serves CRDs and their objects, Namespaces, and Events in both APIs.
//
//	go run ./examples/apiserver
//
// It listens on 127.0.0.1 and prints the kubectl command that reaches it.
// server.go has all that a server of your own needs from Logbook.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/logbook/logbook/store"
)

func main() {
	dir := flag.String("dir", "apiserver-data", "where the database, the certificate and the kubeconfig are kept")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *dir)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "apiserver:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, dir string) (err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	db, err := store.Open(filepath.Join(dir, "db"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	access, err := openAccess(dir)
	if err != nil {
		return err
	}
	server, err := newServer(db, access)
	if err != nil {
		return err
	}
	fmt.Printf("Serving on %s. Try:\n\n  kubectl --kubeconfig %q get namespaces\n\n", access.url(), access.kubeconfig)
	return server.PrepareRun().RunWithContext(ctx)
}
