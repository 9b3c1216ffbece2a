package main

import (
	"context"
	"iter"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
)

type changesOptions struct {
	*console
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
namespaces unless you name some. With -o each change is a watch event.`,
		Example: `  logbook changes ./data --since 1200
  logbook changes ./data pods,configmaps -n prod -l app=web
  logbook changes ./data --since 1200 -o jsonl`,
		Args: arguments(1, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.read(args[0], func(db *store.DB) error { return l.list(cmd.Context(), db, args[1:]) })
		},
	}
	l.selection.addFlags(cmd, metav1.NamespaceAll)
	l.format.addFlag(cmd)
	cmd.Flags().StringVar(&l.since, "since", "", "list what came after this `version` (default all the history that is kept)")
	return cmd
}

func (l *changesOptions) list(ctx context.Context, db *store.DB, args []string) error {
	q := l.selection.query(args)
	if err := l.skipEncrypted(ctx, db, &q); err != nil {
		return err
	}
	changes := dynamic.Changes(ctx, db, q, l.since)
	if l.format != asText {
		return l.printWatchEvents(l.format, changes)
	}
	var rows [][]string
	progress := l.startProgress("Reading")
	err := forEach(counting(changes, progress), func(change dynamic.Change) error {
		obj := change.Object
		rows = append(rows, []string{obj.GetResourceVersion(), timeText(change.Time), string(change.Type), obj.GetNamespace(), qualifiedName(obj)})
		return nil
	})
	progress.stop()
	l.table([]string{"VERSION", "TIME", "CHANGE", "NAMESPACE", "OBJECT"}, rows)
	if stats := db.Stats(); err == nil && len(rows) == 0 {
		l.note("No changes found. The database keeps versions %v to %v.", stats.Floor, stats.Revision)
	}
	return err
}

// watchEvent is what "kubectl get --watch --output-watch-events" prints, with the time of the commit.
type watchEvent struct {
	Type   watch.EventType `json:"type"`
	Time   time.Time       `json:"time"`
	Object map[string]any  `json:"object"`
}

func (c *console) printWatchEvents(f format, changes iter.Seq2[dynamic.Change, error]) error {
	return forEach(changes, func(change dynamic.Change) error {
		if f == asYAML {
			c.say("---")
		}
		return c.printDocument(f, watchEvent{change.Type, change.Time.UTC(), change.Object.Object})
	})
}
