package main

import (
	"context"
	"iter"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store/dynamic"
)

type changesOptions struct {
	*console
	input     input
	selection selection
	since     string
	format    format
}

func changesCommand(c *console) *cobra.Command {
	l := &changesOptions{console: c}
	cmd := &cobra.Command{
		Use:   "changes DIR [RESOURCE[,RESOURCE...] [NAME]]",
		Short: "List what has happened since a version",
		Long: `List what has happened since a version, in order, across all resources and
namespaces unless you name some. With -o each change is a watch event. With -w and
no --since, it lists only what happens from now on.`,
		Example: `  logbook changes ./data --since 1200
  logbook changes ./data pods,configmaps -n prod -l app=web
  logbook changes ./data --since 1200 -o jsonl
  logbook changes ./data -w`,
		Args: l.input.arguments(1, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.view(cmd.Context(), &l.input, args, func(v dynamic.View) error { return l.show(cmd.Context(), v, l.input.afterDir(args)) })
		},
	}
	l.input.addFlags(cmd)
	l.input.addWatchFlag(cmd)
	l.selection.addFlags(cmd, metav1.NamespaceAll)
	l.format.addFlag(cmd)
	cmd.Flags().StringVar(&l.since, "since", "", "list what came after this `version` (default all the history that is kept)")
	return cmd
}

func (l *changesOptions) show(ctx context.Context, v dynamic.View, args []string) (err error) {
	q := l.selection.query(args)
	if len(q.Resources) == 0 {
		inventory, err := v.Inventory(ctx)
		if err != nil {
			return err
		}
		l.skipEncrypted(inventory, &q)
	}
	q.At, err = l.input.pinVersion(ctx, v, "")
	if err != nil {
		return err
	}
	table := l.newTable("VERSION", "TIME", "CHANGE", "NAMESPACE", "OBJECT")
	if !l.input.watch {
		return l.list(ctx, v, q, table)
	}
	if l.since != "" {
		if err := l.list(ctx, v, q, table); err != nil {
			return err
		}
	}
	return follow(l.console, v.Follow(ctx, q, q.At), func(change dynamic.Change) error {
		if l.format != asText {
			return l.printWatchEvent(l.format, change)
		}
		table.print(changeRow(change))
		return nil
	})
}

func (l *changesOptions) list(ctx context.Context, v dynamic.View, q dynamic.Query, table *table) error {
	changes := v.Changes(ctx, q, l.since)
	if l.format != asText {
		return l.printWatchEvents(l.format, changes)
	}
	var rows [][]string
	progress := l.startProgress("Reading")
	err := forEach(counting(changes, progress), func(change dynamic.Change) error {
		rows = append(rows, changeRow(change))
		return nil
	})
	progress.stop()
	table.print(rows...)
	if err != nil || len(rows) > 0 {
		return err
	}
	stats, err := v.Stats(ctx)
	if err == nil {
		l.note("No changes found. The database keeps versions %v to %v.", stats.Floor, stats.Revision)
	}
	return err
}

func changeRow(change dynamic.Change) []string {
	obj := change.Object
	return []string{obj.GetResourceVersion(), timeText(change.Time), string(change.Type), obj.GetNamespace(), qualifiedName(obj)}
}

// watchEvent is what "kubectl get --watch --output-watch-events" prints, with the time of the commit.
type watchEvent struct {
	Type   watch.EventType `json:"type"`
	Time   time.Time       `json:"time,omitzero"`
	Object map[string]any  `json:"object"`
}

func (c *console) printWatchEvents(f format, changes iter.Seq2[dynamic.Change, error]) error {
	return forEach(changes, func(change dynamic.Change) error { return c.printWatchEvent(f, change) })
}

func (c *console) printWatchEvent(f format, change dynamic.Change) error {
	return c.printInStream(f, watchEvent{change.Type, change.Time.UTC(), change.Object.Object})
}
