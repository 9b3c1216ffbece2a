package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcd"
)

func restoreCommand(c *console) *cobra.Command {
	var options store.RestoreOptions
	var to cluster
	cmd := &cobra.Command{
		Use:   "restore BACKUP DIR",
		Short: "Make a new database from a backup",
		Long: `Make a database from a backup, in a directory that is new or empty. Its version
jumps past all that the lost database gave out, so old watchers list again.

The jump goes by the clock. If that may be wrong, pass as --minimum a version
above any that a client has seen.

With --etcd-servers there is no DIR: the database is made on etcd, for replicas.`,
		Example: `  mv ./data ./data.broken && logbook restore ./monday ./data
  logbook restore ./monday ./data --minimum 90000000000000
  logbook restore ./monday --etcd-servers http://127.0.0.1:2379`,
		Args: to.arguments(arguments(2, 2), "minimum"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if to.chosen() {
				return to.connect(func(config etcd.Config) error { return c.restoreToEtcd(cmd.Context(), args[0], config, options) })
			}
			return c.restore(cmd.Context(), args[0], args[1], options)
		},
	}
	cmd.Flags().StringVar(&options.Minimum, "minimum", "", "the least `version` to start from")
	to.addFlags(cmd, logbookPrefix)
	return cmd
}

func (c *console) restore(ctx context.Context, backup, dir string, options store.RestoreOptions) error {
	err := c.during("Restoring", func() error { return store.Restore(ctx, backup, dir, options) })
	if err != nil {
		return explainAbsence(backup, err)
	}
	return c.read(dir, func(db *store.DB) error {
		stats := db.Stats()
		c.say("Restored %s to %s, which is at version %v.", counted(stats.Objects, "object"), dir, stats.Revision)
		return nil
	})
}

func (c *console) restoreToEtcd(ctx context.Context, backup string, to etcd.Config, options store.RestoreOptions) error {
	if err := c.during("Restoring", func() error { return etcd.Restore(ctx, backup, to, options) }); err != nil {
		return explainAbsence(backup, err)
	}
	c.say("Restored %s to %s on etcd.", backup, to.Prefix)
	return nil
}
