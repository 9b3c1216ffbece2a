package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
)

// statsDocument is the stats that mean something for a database that was only just opened.
type statsDocument struct {
	Version      rv.Version         `json:"resourceVersion"`
	Floor        rv.Version         `json:"floor"`
	Objects      int64              `json:"objects"`
	LiveBytes    int64              `json:"liveBytes"`
	HistoryBytes int64              `json:"historyBytes"`
	DiskBytes    int64              `json:"diskBytes"`
	Resources    []dynamic.Resource `json:"resources"`
}

func statsCommand(c *console) *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:   "stats DIR",
		Short: "Show the versions, sizes and resources of a database",
		Example: `  logbook stats ./data
  logbook stats ./data -o json`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.read(args[0], func(db *store.DB) error { return c.stats(cmd.Context(), db, f) })
		},
	}
	f.addFlag(cmd)
	return cmd
}

func (c *console) stats(ctx context.Context, db *store.DB, f format) error {
	resources, err := dynamic.Resources(ctx, db)
	if err != nil {
		return err
	}
	if err := c.noteUncatalogued(ctx, db); err != nil {
		return err
	}
	s := db.Stats()
	if f != asText {
		return c.printDocument(f, statsDocument{s.Revision, s.Floor, s.Objects, s.LiveBytes, s.HistoryBytes, s.DiskBytes, append([]dynamic.Resource{}, resources...)})
	}
	c.say("Versions:  %v to %v", s.Floor, s.Revision)
	c.say("Objects:   %d, in %s", s.Objects, sizeText(s.LiveBytes))
	c.say("History:   %s", sizeText(s.HistoryBytes))
	c.say("On disk:   %s", sizeText(s.DiskBytes))

	var rows [][]string
	for _, r := range resources {
		rows = append(rows, []string{r.String(), r.Kind, fmt.Sprint(r.Objects), sizeText(r.Bytes), resourceNotes(r)})
	}
	if len(rows) > 0 {
		c.say("")
	}
	c.table([]string{"RESOURCE", "KIND", "OBJECTS", "SIZE", "NOTES"}, rows)
	return nil
}

func resourceNotes(r dynamic.Resource) string {
	all := []string{"namespaced"}
	if r.ClusterScoped {
		all[0] = "cluster-scoped"
	}
	if r.Encrypted {
		all = append(all, "encrypted")
	}
	if r.TTL > 0 {
		all = append(all, "TTL "+r.TTL.String())
	}
	if r.Overdue > 0 {
		all = append(all, fmt.Sprint(r.Overdue, " overdue"))
	}
	return strings.Join(all, ", ")
}

// noteUncatalogued warns of objects that belong to no known resource, and so cannot
// be shown. An import from etcd can leave such objects.
func (c *console) noteUncatalogued(ctx context.Context, db *store.DB) error {
	resources, err := dynamic.Resources(ctx, db)
	uncatalogued := db.Stats().Objects
	for _, r := range resources {
		uncatalogued -= r.Objects
	}
	if err == nil && uncatalogued > 0 {
		c.note("Warning: leaving out %s of resources that no program has opened in this database yet.", counted(uncatalogued, "object"))
	}
	return err
}
