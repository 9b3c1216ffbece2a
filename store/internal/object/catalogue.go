package object

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/record"
)

const cataloguePrefix = "resources"

// Description is what the catalogue says of a resource, so that a database can
// be read without the program that wrote it.
type Description struct {
	Group      string `json:"group"`
	Version    string `json:"version"`
	Resource   string `json:"resource"`
	Kind       string `json:"kind"`
	Namespaced bool   `json:"namespaced"`
	Encrypted  bool   `json:"encrypted,omitempty"`
}

func (d Description) String() string {
	if d.Namespaced {
		return fmt.Sprintf("namespaced objects of kind %q", d.Kind)
	}
	return fmt.Sprintf("cluster-scoped objects of kind %q", d.Kind)
}

func (d Description) fits(other Description) bool {
	return d.Kind == other.Kind && d.Namespaced == other.Namespaced
}

// CatalogueEntry returns the metadata entry that says what is at a prefix.
func CatalogueEntry(prefix string, d Description) record.Meta {
	encoded, _ := json.Marshal(d) // strings and booleans always marshal
	return record.Meta{Key: cataloguePrefix + prefix, Value: encoded}
}

// catalogue keeps the metadata entries that describe resources.
type catalogue struct {
	engine *engine.Engine

	mu     sync.Mutex // held while a resource is entered
	opened map[string]*atomic.Pointer[Description]
}

// enter records what is at a prefix. As a rule it refuses to put one resource inside
// another, and to change the kind or the scope of one that is in use.
func (c *catalogue) enter(ctx context.Context, layout Layout) (*atomic.Pointer[Description], error) {
	if err := c.engine.CatchUp(ctx); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		if entry, err := c.tryEnter(ctx, layout); !errors.Is(err, engine.ErrConflict) { // with another replica
			return entry, err
		}
	}
}

func (c *catalogue) tryEnter(ctx context.Context, layout Layout) (*atomic.Pointer[Description], error) {
	prefix, d := layout.Prefix, layout.Description
	entry := c.engine.Meta(cataloguePrefix + prefix)
	var known Description
	isKnown := json.Unmarshal(entry.Value, &known) == nil
	opened, isOpen := c.opened[prefix]
	if isOpen {
		known, isKnown = *opened.Load(), true
	}
	switch {
	case isKnown && known.fits(d) && (!layout.Authoritative || known.Encrypted == d.Encrypted):
		return c.open(prefix, known), nil // perhaps as another API version, which changes nothing
	case layout.Authoritative:
	case !isKnown:
		if err := c.checkApart(prefix); err != nil {
			return nil, err
		}
	case isOpen || c.hasObjects(ctx, prefix):
		return nil, fmt.Errorf("%q holds %v, not %v", prefix, known, d)
	}

	if !c.engine.ReadOnly() {
		// Even a full database must open its collections, or nothing could be deleted.
		txn := engine.Txn{Meta: []engine.MetaOp{{Expect: entry, Value: CatalogueEntry(prefix, d).Value}}, Essential: true}
		if _, err := c.engine.Commit(ctx, txn); err != nil {
			return nil, err
		}
	}
	return c.open(prefix, d), nil
}

func (c *catalogue) open(prefix string, d Description) *atomic.Pointer[Description] {
	if c.opened[prefix] == nil {
		c.opened[prefix] = new(atomic.Pointer[Description])
	}
	c.opened[prefix].Store(&d)
	return c.opened[prefix]
}

func (c *catalogue) checkApart(prefix string) error {
	for entry := range c.engine.ScanMeta(cataloguePrefix + "/") {
		other := strings.TrimPrefix(entry.Key, cataloguePrefix)
		if strings.HasPrefix(other, prefix) || strings.HasPrefix(prefix, other) {
			return fmt.Errorf("the key prefix %q overlaps %q, which another resource has: choose another", prefix, other)
		}
	}
	return nil
}

// hasObjects says yes if it cannot tell.
func (c *catalogue) hasObjects(ctx context.Context, prefix string) bool {
	for r, err := range c.engine.Scan(ctx, engine.Scope{Key: prefix}, "", c.engine.State().Head, 1) {
		return r != nil || err != nil
	}
	return false
}
