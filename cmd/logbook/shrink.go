package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/logbook/logbook/store"
)

func shrinkCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use:   "shrink DIR",
		Short: "Give free space back to the file system",
		Long: `Rewrite the files without their free space. Objects, history and versions stay
as they are. It needs room for a copy of what is kept, and is safe to interrupt.`,
		Example: "  logbook compact ./data && logbook shrink ./data",
		Args:    arguments(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return c.shrink(cmd.Context(), args[0]) },
	}
}

func (c *console) shrink(ctx context.Context, dir string) error {
	before, err := c.diskBytes(dir)
	if err != nil {
		return err
	}
	if err := c.during("Shrinking", func() error { return store.Shrink(ctx, dir) }); err != nil {
		return err
	}
	after, err := c.diskBytes(dir)
	if err == nil {
		c.say("The files took %s, and now take %s.", sizeText(before), sizeText(after))
	}
	return err
}

func (c *console) diskBytes(dir string) (size int64, err error) {
	err = c.read(dir, func(db *store.DB) error {
		size = db.Stats().DiskBytes
		return nil
	})
	return size, err
}
