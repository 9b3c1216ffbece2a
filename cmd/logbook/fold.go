package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/series"
)

type foldOptions struct {
	*console
	expiry    expiry
	ttl       time.Duration
	keyPrefix string
}

func foldCommand(c *console) *cobra.Command {
	f := &foldOptions{console: c}
	cmd := &cobra.Command{
		Use:   "fold DIR",
		Short: "Merge the Events that are one series",
		Long: `Merge the Events that differ only in name, count and time into the earliest of
them, which gets the sum of their counts. Events with different notes stay apart.
If your program has its own rule for what is one series, leave folding to it.`,
		Example: "  logbook fold ./data",
		Args:    arguments(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return f.fold(cmd.Context(), args[0]) },
	}
	f.expiry.addFlag(cmd)
	cmd.Flags().DurationVar(&f.ttl, "ttl", 0, "how long a merged Event lasts from now (default the longest TTL of those stored)")
	cmd.Flags().StringVar(&f.keyPrefix, "key-prefix", "", "the `prefix` that the Events are under, if the database has them in several places")
	return cmd
}

func (f *foldOptions) fold(ctx context.Context, dir string) error {
	if f.ttl < 0 {
		return usagef("--ttl must be positive")
	}
	config := series.Config{Key: series.KeyWithNote, Budget: math.MaxInt64} // a budget that evicts nothing
	err := f.read(dir, func(db *store.DB) error {
		v := dynamic.ViewOf(db)
		v.KeyPrefix, v.Warn = f.keyPrefix, f.warnOnce
		r, err := findEvents(ctx, v)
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

// findEvents returns the resource that package series can open.
func findEvents(ctx context.Context, v dynamic.View) (dynamic.Resource, error) {
	switch r, err := v.Find(ctx, "events"); {
	case err != nil:
		return r, err
	case r.Encrypted:
		return r, errors.New("the Events are encrypted, so only the apiserver that has their keys can read them")
	case r.Group != "":
		return r, fmt.Errorf(`the database has no core/v1 Events; "logbook get" shows its %v`, r)
	default:
		return r, nil
	}
}
