// Apiserver is a Kubernetes API server that needs no etcd and no parent cluster.
// It serves CRDs and their objects, Namespaces, and Events in both APIs.
//
//	go run ./examples/apiserver
//
// It listens on 127.0.0.1 and prints the kubectl command that reaches it.
// server.go has all that a server of your own needs from Logbook.
//
// A POST to /backup writes a backup under its directory. With -etcd-servers the
// log is on etcd, and any number of replicas can run, each with a -dir of its own.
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
)

func main() {
	dir := flag.String("dir", "apiserver-data", "where the database, the certificate and the kubeconfig are kept")
	var cluster etcdFlags
	cluster.register(flag.CommandLine)
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *dir, cluster)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "apiserver:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, dir string, cluster etcdFlags) (err error) {
	dir, err = filepath.Abs(dir)
	if err != nil {
		return err
	}
	db, closeDB, err := openDB(ctx, dir, cluster)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, closeDB()) }()

	access, err := openAccess(dir)
	if err != nil {
		return err
	}
	server, err := newServer(db, access)
	if err != nil {
		return err
	}
	server.Handler.NonGoRestfulMux.Handle("/backup", backupHandler(db, filepath.Join(dir, "backups")))
	fmt.Printf("Serving on %s. Try:\n\n  kubectl --kubeconfig %q get namespaces\n\n", access.url(), access.kubeconfig)
	return server.PrepareRun().RunWithContext(ctx)
}
