package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/admin"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/etcd"
)

// input is the flags that say which database a reading subcommand reads, and how.
type input struct {
	etcd      cluster
	keyPrefix string
	watch     bool
}

func (in *input) addFlags(cmd *cobra.Command) {
	in.etcd.addFlags(cmd, logbookPrefix)
	cmd.Flags().Lookup(etcdFlags + "servers").Usage = "read the database on the etcd at these `URLs`, and leave out DIR"
	cmd.Flags().StringVar(&in.keyPrefix, "key-prefix", "", "read only the resources under this `prefix`, such as an apiserver's")
}

func (in *input) addWatchFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&in.watch, "watch", "w", false, "go on with what happens next, until interrupted")
}

// arguments checks their number, which includes DIR.
func (in *input) arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := in.etcd.checkFlags(cmd, func(string) bool { return true }); err != nil {
			return err
		}
		if !in.etcd.chosen() {
			return arguments(least, most)(cmd, args)
		}
		if err := arguments(least-1, most-1)(cmd, args); err != nil {
			return fmt.Errorf("%w, without DIR as there is --etcd-servers", err)
		}
		return nil
	}
}

// afterDir returns the arguments that follow DIR.
func (in *input) afterDir(args []string) []string {
	if in.etcd.chosen() {
		return args
	}
	return args[1:]
}

// view calls use with the database on etcd, or with that in the first argument, whether or not it is in use.
func (c *console) view(ctx context.Context, in *input, args []string, use func(dynamic.View) error) error {
	useView := func(v dynamic.View) error {
		v.KeyPrefix, v.Warn = in.keyPrefix, c.warnOnce
		return use(v)
	}
	useDB := func(db *store.DB) error { return useView(dynamic.ViewOf(db)) }
	if in.etcd.chosen() {
		return in.etcd.connect(func(config etcd.Config) error { return c.readEtcd(ctx, config, useDB) })
	}
	dir := args[0]
	if in.watch { // which would also keep the program from starting, as it holds the lock
		useDB = func(*store.DB) error { return fmt.Errorf("no program has %s open, so there is nothing to watch", dir) }
	}
	return whetherOrNotInUse(ctx, dir,
		func(running *admin.Client) error { return useView(running.View) },
		func() error { return c.read(dir, useDB) })
}

// whetherOrNotInUse goes through the program that has dir open, or if none answers, to the files.
func whetherOrNotInUse(ctx context.Context, dir string, inUse func(*admin.Client) error, notInUse func() error) error {
	running, dialErr := admin.Dial(ctx, dir)
	switch {
	case dialErr == nil:
		return explainVersion(ctx, running.View, inUse(running))
	case ctx.Err() != nil:
		return ctx.Err()
	}
	err := notInUse()
	if errors.Is(err, store.ErrInUse) {
		return fmt.Errorf("%w\nIt can be used as it runs if its program calls admin.Serve, but nothing answers: %s", err, dialErr.Error())
	}
	return err
}

func (c *console) readEtcd(ctx context.Context, from etcd.Config, use func(*store.DB) error) error {
	progress := c.startProgress("Loading from etcd")
	db, err := etcd.Open(ctx, from, store.ReadOnly(), store.WithLogger(c.logger()))
	progress.stop()
	if err != nil {
		return err
	}
	return errors.Join(explainVersion(ctx, dynamic.ViewOf(db), use(db)), db.Close())
}

// pinVersion returns the version at which a watch's list is read, and from which it then goes on.
func (in *input) pinVersion(ctx context.Context, v dynamic.View, asked string) (string, error) {
	if !in.watch || asked != "" && asked != "0" {
		return asked, nil
	}
	stats, err := v.Stats(ctx)
	return stats.Revision.String(), err
}
