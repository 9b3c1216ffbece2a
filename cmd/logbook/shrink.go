package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/admin"
)

func shrinkCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use:   "shrink DIR",
		Short: "Give free space back to the file system",
		Long: `Rewrite the files without their free space. Objects, history and versions stay
as they are. It needs room for a copy of what is kept, and is safe to interrupt.
If the database is in use, writes go on meanwhile.`,
		Example: "  logbook compact ./data && logbook shrink ./data",
		Args:    arguments(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return c.shrink(cmd.Context(), args[0]) },
	}
}

func (c *console) shrink(ctx context.Context, dir string) error {
	statsOfFiles := func(context.Context) (stats store.Stats, err error) {
		err = c.read(dir, func(db *store.DB) error {
			stats = db.Stats()
			return nil
		})
		return stats, err
	}
	shrinkFiles := func(ctx context.Context) error { return store.Shrink(ctx, dir) }
	return whetherOrNotInUse(ctx, dir,
		func(running *admin.Client) error { return c.shrinkWith(ctx, running.Stats, running.Shrink) },
		func() error { return c.shrinkWith(ctx, statsOfFiles, shrinkFiles) })
}

func (c *console) shrinkWith(ctx context.Context, stats func(context.Context) (store.Stats, error), shrink func(context.Context) error) error {
	before, err := stats(ctx)
	if err != nil {
		return err
	}
	if err := c.during("Shrinking", func() error { return shrink(ctx) }); err != nil {
		return err
	}
	after, err := stats(ctx)
	if err == nil {
		c.say("The files took %s, and now take %s.", sizeText(before.DiskBytes), sizeText(after.DiskBytes))
	}
	return err
}
