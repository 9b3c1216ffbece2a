package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/logbook/logbook/store"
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
	if err := c.read(dir, func(*store.DB) error { return ctx.Err() }); err != nil { // opening to write would create a missing database
		return err
	}
	return c.write(dir, func(db *store.DB) error {
		before := db.Stats()
		if err := c.during("Compacting", func() error { return db.Compact(ctx, cmp.Or(to, before.Revision.String())) }); err != nil {
			return err
		}
		after := db.Stats()
		c.say("Freed %s of history. The database keeps versions %v to %v.", sizeText(before.HistoryBytes-after.HistoryBytes), after.Floor, after.Revision)
		return nil
	}, store.WithClock(stoppedClock{}))
}

// stoppedClock keeps every TTL from running out. It suits only work that stores no time.
type stoppedClock struct{}

func (stoppedClock) Now() time.Time                       { return time.Unix(0, 0) }
func (stoppedClock) After(time.Duration) <-chan time.Time { return nil }
