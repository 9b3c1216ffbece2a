package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/admin"
	"github.com/logbook/logbook/store/etcd"
)

func backupCommand(c *console) *cobra.Command {
	var from cluster
	cmd := &cobra.Command{
		Use:   "backup DIR BACKUP",
		Short: "Copy a database, with its history, to a new directory",
		Long: `Copy a database, with its history, to a directory that is new or empty. If it is
in use, writes go on meanwhile. With --etcd-servers there is no DIR: it copies the
database on etcd.

The other subcommands work on a backup. A program cannot serve from one, as versions
would be used twice: "logbook restore" makes a database of it.`,
		Example: `  logbook backup ./data ./monday
  logbook backup ./monday --etcd-servers http://127.0.0.1:2379`,
		Args: from.arguments(arguments(2, 2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if from.chosen() {
				return from.connect(func(config etcd.Config) error { return c.backupEtcd(cmd.Context(), config, args[0]) })
			}
			return c.backup(cmd.Context(), args[0], args[1])
		},
	}
	from.addFlags(cmd, logbookPrefix)
	return cmd
}

func (c *console) backupEtcd(ctx context.Context, from etcd.Config, backup string) error {
	err := c.readEtcd(ctx, from, func(db *store.DB) error {
		return c.during("Backing up", func() error { return db.Backup(ctx, backup) })
	})
	if err != nil {
		return err
	}
	c.say("Backed up %s to %s.", from.Prefix, backup) // it may have moved on since, so its figures would not be the backup's
	return nil
}

func (c *console) backup(ctx context.Context, dir, backup string) error {
	var version rv.Version
	var objects int64
	inUse := func(running *admin.Client) (err error) {
		defer c.startProgress("Backing up").stop()
		version, objects, err = running.Backup(ctx, backup)
		return err
	}
	notInUse := func(db *store.DB) error {
		defer c.startProgress("Backing up").stop()
		version, objects = db.Stats().Revision, db.Stats().Objects
		return db.Backup(ctx, backup)
	}
	err := whetherOrNotInUse(ctx, dir, inUse, func() error { return c.read(dir, notInUse) })
	if err == nil {
		c.say("Backed up %s, at version %v, to %s.", counted(objects, "object"), version, backup)
	}
	return err
}
