package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
)

func checkCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use:   "check DIR",
		Short: "Verify the files, and decode every object",
		Long: `Verify the files and each object's chain of versions, and then decode every
version that is kept. It exits with 4 if a file is damaged, and with 1 if the
files are sound but an object does not decode.`,
		Example: "  logbook check ./monday",
		Args:    arguments(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return c.check(cmd.Context(), args[0]) },
	}
}

func (c *console) check(ctx context.Context, dir string) error {
	if err := c.during("Checking the files", func() error { return store.Check(ctx, dir) }); err != nil {
		return explainAbsence(dir, err)
	}
	c.say("The files are sound.")

	return c.read(dir, func(db *store.DB) error {
		progress := c.startProgress("Decoding")
		report, err := dynamic.Check(ctx, db)
		progress.stop()
		if err != nil {
			return err
		}
		c.say("Decoded %s of objects, live and in history.", counted(report.Decoded, "version"))
		if report.Skipped > 0 {
			c.say("Skipped %d that only their writer can read: encrypted, or in its own protobuf or format.", report.Skipped)
		}
		inventory, err := dynamic.ViewOf(db).Inventory(ctx)
		c.noteUncatalogued(inventory)
		return err
	})
}
