package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcd"
)

func backupCommand(c *console) *cobra.Command {
	var from cluster
	cmd := &cobra.Command{
		Use:   "backup DIR BACKUP",
		Short: "Copy a database, with its history, to a new directory",
		Long: `Copy a database, with its history, to a directory that is new or empty. A program
that is running has to write its own backup, with DB.Backup. With --etcd-servers
there is no DIR: it copies the database on etcd, even while that is in use.

The other subcommands work on a backup. A program cannot serve from one, as versions
would be used twice: "logbook restore" makes a database of it.`,
		Example: `  logbook backup ./data ./monday
  logbook backup ./monday --etcd-servers http://127.0.0.1:2379`,
		Args: from.arguments(arguments(2, 2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if from.chosen() {
				return from.connect(func(config etcd.Config) error { return c.backupEtcd(cmd.Context(), config, args[0]) })
			}
			return c.read(args[0], func(db *store.DB) error { return c.backup(cmd.Context(), db, args[1]) })
		},
	}
	from.addFlags(cmd, "/logbook/")
	return cmd
}

func (c *console) backupEtcd(ctx context.Context, from etcd.Config, backup string) error {
	progress := c.startProgress("Loading from etcd")
	db, err := etcd.Open(ctx, from, store.ReadOnly(), store.WithLogger(c.logger()))
	progress.stop()
	if err != nil {
		return err
	}
	if err := errors.Join(c.during("Backing up", func() error { return db.Backup(ctx, backup) }), db.Close()); err != nil {
		return err
	}
	c.say("Backed up %s to %s.", from.Prefix, backup) // it may have moved on since, so its figures would not be the backup's
	return nil
}

func (c *console) backup(ctx context.Context, db *store.DB, backup string) error {
	if err := c.during("Backing up", func() error { return db.Backup(ctx, backup) }); err != nil {
		return err
	}
	stats := db.Stats()
	c.say("Backed up %s, at version %v, to %s.", counted(stats.Objects, "object"), stats.Revision, backup)
	return nil
}
