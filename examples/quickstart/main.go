// Quickstart stores Kubernetes Events in a Logbook database and shows each way
// to read them.
//
//	quickstart [events.json]
//
// The file is what "kubectl get events -A -o json" prints, or any other file or
// folder of Events that "logbook import" reads. With none, it uses a generated sample.
// The database is in a temporary directory, removed at the end.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

func main() {
	if err := run(context.Background(), os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "quickstart:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) (err error) {
	input, err := readEvents(ctx, args, out)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "logbook-quickstart-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	t := &tour{dir: dir, out: out, input: input}
	if err := t.open(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.db.Close()) }()

	for _, step := range []func(context.Context) error{t.load, t.watch, t.list, t.changes, t.reopen, t.compact, t.series} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
