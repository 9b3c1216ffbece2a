package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/logbook/logbook/store"
)

func restoreCommand(c *console) *cobra.Command {
	var minimum string
	cmd := &cobra.Command{
		Use:   "restore BACKUP DIR",
		Short: "Make a new database from a backup",
		Long: `Make a database from a backup, in a directory that is new or empty. Its version
jumps past all that the lost database gave out, so old watchers list again.

The jump goes by the clock. If that may be wrong, pass as --minimum a version
above any that a client has seen.`,
		Example: `  mv ./data ./data.broken && logbook restore ./monday ./data
  logbook restore ./monday ./data --minimum 90000000000000`,
		Args: arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.restore(cmd.Context(), args[0], args[1], minimum)
		},
	}
	cmd.Flags().StringVar(&minimum, "minimum", "", "the least `version` to start from")
	return cmd
}

func (c *console) restore(ctx context.Context, backup, dir, minimum string) error {
	err := c.during("Restoring", func() error { return store.Restore(ctx, backup, dir, store.RestoreOptions{Minimum: minimum}) })
	if err != nil {
		return explainAbsence(backup, err)
	}
	return c.read(dir, func(db *store.DB) error {
		stats := db.Stats()
		c.say("Restored %s to %s, which is at version %v.", counted(stats.Objects, "object"), dir, stats.Revision)
		return nil
	})
}
