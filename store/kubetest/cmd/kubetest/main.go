// Command kubetest runs a test cluster on a port of 127.0.0.1, until it is interrupted.
//
//	go tool kubetest -kubeconfig ./kubeconfig config/crd/bases &
//	kubectl --kubeconfig ./kubeconfig get namespaces
//
// The arguments are files or folders of objects to start with.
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

	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/kubetest"
)

func main() {
	flags := flag.NewFlagSet("kubetest [flags] [FILE or FOLDER...]", flag.ExitOnError)
	kubeconfig := flags.String("kubeconfig", "kubetest.kubeconfig", "the new `file` to write, and to remove at the end")
	collect := flags.Bool("garbage-collection", false, "delete what has lost its owners, and the contents of deleted namespaces")
	_ = flags.Parse(os.Args[1:]) // it exits on an error

	options := []fake.Option{fake.WithFiles(flags.Args()...)}
	if *collect {
		options = append(options, fake.WithGarbageCollection())
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, *kubeconfig, options)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "kubetest:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, kubeconfig string, options []fake.Option) (err error) {
	cluster, err := kubetest.Start(options...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	content, err := cluster.Listen()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(kubeconfig, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600) // never over that of a real cluster
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.Remove(kubeconfig)) }()
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(out, "The cluster is running. Its kubeconfig is %s\n", kubeconfig); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
