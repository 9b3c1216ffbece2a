package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/logbook/logbook/store"
)

func backupCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use:   "backup DIR BACKUP",
		Short: "Copy a database, with its history, to a new directory",
		Long: `Copy a database, with its history, to a directory that is new or empty. A program
that is running has to write its own backup, with DB.Backup.

The subcommands that read work on a backup. Nothing can write to one, as versions
would be used twice: "logbook restore" makes a database of it.`,
		Example: "  logbook backup ./data ./monday",
		Args:    arguments(2, 2),
		RunE:    func(cmd *cobra.Command, args []string) error { return c.backup(cmd.Context(), args[0], args[1]) },
	}
}

func (c *console) backup(ctx context.Context, dir, backup string) error {
	return c.read(dir, func(db *store.DB) error {
		if err := c.during("Backing up", func() error { return db.Backup(ctx, backup) }); err != nil {
			return err
		}
		stats := db.Stats()
		c.say("Backed up %s, at version %v, to %s.", counted(stats.Objects, "object"), stats.Revision, backup)
		return nil
	})
}
