package catalogue

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
)

// A home of a resource is a key prefix that it is at. It should have only one,
// unless a program keeps two sets of it on purpose.

func (d Description) defaultPrefix() string {
	return path.Join("/registry", d.Group, d.Resource) + "/"
}

// ServedAt returns d as an apiserver or an import that uses the prefix records it.
func (d Description) ServedAt(prefix string) Description {
	d.ServerPrefix = prefix != d.defaultPrefix()
	return d
}

// isServed tells an apiserver's home from one that a collection chose, to keep its objects apart.
// The first release has no ServerPrefix, but a collection always states its version.
func (d Description) isServed() bool {
	return d.ServerPrefix || d.Version == ""
}

// Locate returns the home for a collection that names none. That is the default,
// unless the resource is not there, and is at just one other that an apiserver serves.
func (c *Catalogue) Locate(ctx context.Context, d Description) (string, error) {
	if err := c.engine.CatchUp(ctx); err != nil {
		return "", err
	}
	if len(c.engine.Meta(entryPrefix+d.defaultPrefix()).Value) > 0 {
		return d.defaultPrefix(), nil
	}
	homes := c.homesOf(d)
	maps.DeleteFunc(homes, func(_ string, known Description) bool { return !known.isServed() || !known.sameKindAndScope(d) })
	if len(homes) != 1 {
		return d.defaultPrefix(), nil
	}
	return slices.Collect(maps.Keys(homes))[0], nil
}

// homesOf returns the stored descriptions of d's resource, by key prefix.
func (c *Catalogue) homesOf(d Description) map[string]Description {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.prefixes == nil || c.engine.Shared() { // where other replicas add entries
		c.prefixes = map[string][]string{}
		for entry := range c.engine.ScanMeta(entryPrefix + "/") {
			var known Description
			if json.Unmarshal(entry.Value, &known) == nil { // an unreadable entry must not keep other resources from opening
				c.notePrefix(strings.TrimPrefix(entry.Key, entryPrefix), known)
			}
		}
	}
	homes := map[string]Description{}
	for _, prefix := range c.prefixes[d.Resource] {
		var known Description
		if json.Unmarshal(c.engine.Meta(entryPrefix+prefix).Value, &known) == nil && known.sameResource(d) {
			homes[prefix] = known
		}
	}
	return homes
}

// notePrefix is called with mu held, before an entry is written.
func (c *Catalogue) notePrefix(prefix string, d Description) {
	if c.prefixes != nil && !slices.Contains(c.prefixes[d.Resource], prefix) {
		c.prefixes[d.Resource] = append(c.prefixes[d.Resource], prefix)
	}
}

// warnOfOtherHomes passes over one that is empty and that nobody has opened, as it hides nothing.
func (c *Catalogue) warnOfOtherHomes(ctx context.Context, prefix string, d Description) {
	for _, other := range slices.Sorted(maps.Keys(c.homesOf(d))) {
		if other != prefix && (c.isOpen(other) || c.hasObjects(ctx, other)) {
			c.engine.Tasks().Reporter().Caution(
				"a resource is at two key prefixes, and what is stored at one is not seen at the other: unless that is meant, give all programs and imports the same prefix",
				"group", d.Group, "resource", d.Resource, "opened", prefix, "other", other)
		}
	}
}

func (c *Catalogue) isOpen(prefix string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.opened[prefix] != nil
}
