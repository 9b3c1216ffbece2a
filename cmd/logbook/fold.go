package main

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/series"
)

type foldOptions struct {
	*console
	expiry expiry
	ttl    time.Duration
}

func foldCommand(c *console) *cobra.Command {
	f := &foldOptions{console: c}
	cmd := &cobra.Command{
		Use:   "fold DIR",
		Short: "Merge the Events that are one series",
		Long: `Merge the Events that differ only in name, count and time into the earliest of
them, which gets the sum of their counts. It uses the default rule for what is
one series, so leave folding to a program that has its own.`,
		Example: "  logbook fold ./data",
		Args:    arguments(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return f.fold(cmd.Context(), args[0]) },
	}
	f.expiry.addFlag(cmd)
	cmd.Flags().DurationVar(&f.ttl, "ttl", 0, "how long a merged Event lasts from now (default the longest TTL of those stored)")
	return cmd
}

func (f *foldOptions) fold(ctx context.Context, dir string) error {
	if f.ttl < 0 {
		return usagef("--ttl must be positive")
	}
	config := series.Config{Budget: math.MaxInt64} // so that it evicts nothing
	err := f.read(dir, func(db *store.DB) error {
		r, err := findEvents(ctx, db)
		if err != nil {
			return err
		}
		config.KeyPrefix, config.TTL = r.KeyPrefix, cmp.Or(f.ttl, r.TTL, forever)
		return f.expiry.check(ctx, db)
	})
	if err != nil {
		return err
	}
	return f.write(dir, func(db *store.DB) error {
		events, err := series.New(db, config)
		if err != nil {
			return err
		}
		var report series.FoldReport
		err = f.during("Folding", func() (err error) {
			report, err = events.Fold(ctx)
			return err
		})
		if err == nil || report.Folded > 0 {
			f.say("Folded %d of %s into others.", report.Folded, counted(report.Examined, "Event"))
		}
		return err
	})
}
