package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/admin"
	"github.com/logbook/logbook/store/dynamic"
)

func compactCommand(c *console) *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use:   "compact DIR",
		Short: "Forget history",
		Long: `Forget the history before a version, or all of it. Live objects stay. A watcher
that resumes from an older version has to list again.

The space is reused, but the files stay as large until "logbook shrink".`,
		Example: `  logbook compact ./data --to 1200
  logbook compact ./data && logbook shrink ./data`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if to == "" && cmd.Flags().Changed("to") {
				return usagef("--to is empty: give a version, or leave it out to forget all history")
			}
			return c.compact(cmd.Context(), args[0], to)
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "the oldest `version` to keep (default the newest)")
	return cmd
}

func (c *console) compact(ctx context.Context, dir, to string) error {
	inUse := func(running *admin.Client) error { return c.compactWith(ctx, running.View, running.Compact, to) }
	return whetherOrNotInUse(ctx, dir, inUse, func() error {
		return c.write(dir, func(db *store.DB) error { return c.compactWith(ctx, dynamic.ViewOf(db), db.Compact, to) }, store.WithClock(stoppedClock{}))
	})
}

func (c *console) compactWith(ctx context.Context, v dynamic.View, compact func(context.Context, string) error, to string) error {
	before, err := v.Stats(ctx)
	if err != nil {
		return err
	}
	if err := c.during("Compacting", func() error { return compact(ctx, cmp.Or(to, before.Revision.String())) }); err != nil {
		return err
	}
	after, err := v.Stats(ctx)
	if err == nil { // writes meanwhile have made new history, so this may understate it
		c.say("Freed %s of history. The database keeps versions %v to %v.", sizeText(max(before.HistoryBytes-after.HistoryBytes, 0)), after.Floor, after.Revision)
	}
	return err
}

// stoppedClock keeps every TTL from running out. It suits only work that stores no time.
type stoppedClock struct{}

func (stoppedClock) Now() time.Time                       { return time.Unix(0, 0) }
func (stoppedClock) After(time.Duration) <-chan time.Time { return nil }
