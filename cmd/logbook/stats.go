package main

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/dynamic"
)

// statsDocument is the stats that do not depend on how long the database has been open.
type statsDocument struct {
	Version      rv.Version      `json:"resourceVersion"`
	Floor        rv.Version      `json:"floor"`
	Objects      int64           `json:"objects"`
	LiveBytes    int64           `json:"liveBytes"`
	HistoryBytes int64           `json:"historyBytes"`
	DiskBytes    int64           `json:"diskBytes"`
	Resources    []resourceStats `json:"resources"`
}

type resourceStats struct {
	dynamic.Resource
	Encryption []dynamic.KeyUsage `json:"encryption,omitempty"`
}

func statsCommand(c *console) *cobra.Command {
	var in input
	var f format
	cmd := &cobra.Command{
		Use:   "stats DIR",
		Short: "Show the versions, sizes and resources of a database",
		Example: `  logbook stats ./data
  logbook stats ./data -o json`,
		Args: in.arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.view(cmd.Context(), &in, args, func(v dynamic.View) error { return c.stats(cmd.Context(), v, f) })
		},
	}
	in.addFlags(cmd)
	f.addFlag(cmd)
	return cmd
}

func (c *console) stats(ctx context.Context, v dynamic.View, f format) error {
	s, err := v.Stats(ctx)
	if err != nil {
		return err
	}
	inventory, err := v.Inventory(ctx)
	if err != nil {
		return err
	}
	c.noteUncatalogued(inventory)
	resources := []resourceStats{}
	for _, r := range inventory.Resources {
		resources = append(resources, resourceStats{r, inventory.Encryption[r.KeyPrefix]})
	}
	if f != asText {
		return c.printDocument(f, statsDocument{s.Revision, s.Floor, s.Objects, s.LiveBytes, s.HistoryBytes, s.DiskBytes, resources})
	}
	c.say("Versions:  %v to %v", s.Floor, s.Revision)
	c.say("Objects:   %d, in %s", s.Objects, sizeText(s.LiveBytes))
	c.say("History:   %s", sizeText(s.HistoryBytes))
	c.say("On disk:   %s", sizeText(s.DiskBytes))

	var sizes, keys [][]string
	for _, r := range resources {
		sizes = append(sizes, []string{r.String(), r.Kind, fmt.Sprint(r.Objects), sizeText(r.Bytes), r.notes()})
		for _, key := range r.Encryption {
			keys = append(keys, []string{r.String(), fmt.Sprint(key.Objects), key.Provider, keyText(key)})
		}
	}
	c.section(sizes, "RESOURCE", "KIND", "OBJECTS", "SIZE", "NOTES")
	c.section(keys, "RESOURCE", "OBJECTS", "PROVIDER", "KEY")
	return nil
}

func (c *console) section(rows [][]string, heading ...string) {
	if len(rows) > 0 {
		c.say("")
	}
	c.newTable(heading...).print(rows...)
}

func keyText(key dynamic.KeyUsage) string {
	if key.KeyID != "" {
		return fmt.Sprintf("%s, key ID %s", key.Name, key.KeyID)
	}
	return orNone(key.Name)
}

func (r resourceStats) notes() string {
	all := []string{"namespaced"}
	if r.ClusterScoped {
		all[0] = "cluster-scoped"
	}
	switch hasPlaintext := slices.ContainsFunc(r.Encryption, func(key dynamic.KeyUsage) bool { return key.Provider == "identity" }); {
	case r.Encrypted && hasPlaintext:
		all = append(all, "partly plaintext")
	case r.Encrypted:
		all = append(all, "encrypted")
	case hasPlaintext:
		all = append(all, "still plaintext")
	}
	if r.TTL > 0 {
		all = append(all, "TTL "+r.TTL.String())
	}
	if r.Overdue > 0 {
		all = append(all, fmt.Sprint(r.Overdue, " overdue"))
	}
	if r.KeyPrefix != path.Join(apiserverPrefix, r.Group, r.Name)+"/" {
		all = append(all, "at "+r.KeyPrefix)
	}
	return strings.Join(all, ", ")
}

func (c *console) noteUncatalogued(inventory dynamic.Inventory) {
	if inventory.Uncatalogued > 0 {
		c.note("Warning: leaving out %s of resources that no program has opened in this database yet.", counted(inventory.Uncatalogued, "object"))
	}
}
