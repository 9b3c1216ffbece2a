// Package catalogue records which resource is under each key prefix, in
// metadata entries, and checks the names of its objects.
package catalogue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/logbook/logbook/store/internal/base/invariant"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

const entryPrefix = "resources"

// Entry returns the metadata entry that says what is at a prefix.
func Entry(prefix string, d Description) record.Meta {
	encoded, err := json.Marshal(d)
	invariant.NoError(err, "strings and booleans marshal")
	return record.Meta{Key: entryPrefix + prefix, Value: encoded}
}

// Catalogue is safe for concurrent use.
type Catalogue struct {
	engine *mvcc.Engine

	mu sync.Mutex // held while a resource is registered
	// opened is the resources that this process has registered, by prefix. A
	// read-only database has them nowhere else.
	opened map[string]*atomic.Pointer[Description]
	// prefixes has, by plural, every key prefix that a resource may be at. It spares
	// each registration a scan of all entries, and is nil until first needed.
	prefixes map[string][]string
}

// New returns the catalogue that engine stores.
func New(engine *mvcc.Engine) *Catalogue {
	return &Catalogue{engine: engine, opened: map[string]*atomic.Pointer[Description]{}}
}

// All returns the stored description of every resource, by key prefix.
func (c *Catalogue) All() (map[string]Description, error) {
	all := map[string]Description{}
	for entry := range c.engine.ScanMeta(entryPrefix + "/") {
		var d Description
		if err := json.Unmarshal(entry.Value, &d); err != nil {
			return nil, fmt.Errorf("the catalogue entry %q is unreadable: %w", entry.Key, err)
		}
		all[strings.TrimPrefix(entry.Key, entryPrefix)] = d
	}
	return all, nil
}

// Register records what is at a prefix, and returns the description in force, which
// a later call may replace. Unless d is authoritative, it refuses to put one resource
// inside another, and to change the kind or the scope of one that is in use.
func (c *Catalogue) Register(ctx context.Context, prefix string, d Description, authoritative bool) (*atomic.Pointer[Description], error) {
	if err := c.engine.CatchUp(ctx); err != nil {
		return nil, err
	}
	if authoritative {
		d = d.ServedAt(prefix)
	}
	current, isFirst, err := c.register(ctx, prefix, d, authoritative)
	if err == nil && isFirst {
		c.warnOfOtherHomes(ctx, prefix, *current.Load())
	}
	return current, err
}

// register also reports whether this process had not opened the prefix before.
func (c *Catalogue) register(ctx context.Context, prefix string, d Description, authoritative bool) (_ *atomic.Pointer[Description], isFirst bool, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isFirst = c.opened[prefix] == nil
	for {
		current, err := c.tryRegister(ctx, prefix, d, authoritative)
		if !errors.Is(err, mvcc.ErrConflict) { // with another replica
			return current, isFirst, err
		}
	}
}

func (c *Catalogue) tryRegister(ctx context.Context, prefix string, d Description, authoritative bool) (*atomic.Pointer[Description], error) {
	entry := c.engine.Meta(entryPrefix + prefix)
	var known Description
	isKnown := json.Unmarshal(entry.Value, &known) == nil
	opened, isOpen := c.opened[prefix]
	if isOpen {
		known, isKnown = *opened.Load(), true
	}
	switch {
	case isKnown && known.sameKindAndScope(d) && (!authoritative || known.Encrypted == d.Encrypted):
		return c.open(prefix, known), nil // perhaps as another API version, which changes nothing
	case authoritative: // it replaces whatever is known
	case !isKnown:
		if err := c.checkNoOverlap(prefix); err != nil {
			return nil, err
		}
	case isOpen || c.hasObjects(ctx, prefix):
		return nil, fmt.Errorf("%q holds %v, not %v", prefix, known, d)
	}

	if !c.engine.ReadOnly() {
		c.notePrefix(prefix, d)
		// Even a full database must open its collections, or nothing could be deleted.
		txn := mvcc.Txn{Meta: []mvcc.MetaOp{{Expect: entry, Value: Entry(prefix, d).Value}}, IgnoreSizeLimit: true}
		if _, err := c.engine.Commit(ctx, txn); err != nil {
			return nil, err
		}
	}
	return c.open(prefix, d), nil
}

// MarkEncrypted notes that an open resource is now written encrypted, as after a reload of its server's config.
func (c *Catalogue) MarkEncrypted(ctx context.Context, prefix string) error {
	c.mu.Lock()
	opened := c.opened[prefix]
	c.mu.Unlock()
	if opened == nil {
		return nil
	}
	d := *opened.Load()
	d.Encrypted = true
	_, _, err := c.register(ctx, prefix, d, true)
	return err
}

// SetVersion replaces the version of an open resource. One that an apiserver has left without a version stays so.
func (c *Catalogue) SetVersion(ctx context.Context, prefix, version string, mixed bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		entry, d := c.engine.Meta(entryPrefix+prefix), *c.opened[prefix].Load()
		if err := json.Unmarshal(entry.Value, &d); err != nil || d.Version == "" { // another replica may have changed it
			return err
		}
		d.Version, d.Mixed = version, mixed
		_, err := c.engine.Commit(ctx, mvcc.Txn{Meta: []mvcc.MetaOp{{Expect: entry, Value: Entry(prefix, d).Value}}, IgnoreSizeLimit: true})
		if err == nil {
			c.open(prefix, d)
		}
		if !errors.Is(err, mvcc.ErrConflict) {
			return err
		}
	}
}

// CommitWith commits txn, and in it the descriptions of new resources, by key
// prefix. It fails with [mvcc.ErrConflict] if one of them is no longer new.
func (c *Catalogue) CommitWith(ctx context.Context, txn mvcc.Txn, added map[string]Description) error {
	c.mu.Lock()
	defer c.mu.Unlock()

	previous := ""
	for _, prefix := range slices.Sorted(maps.Keys(added)) {
		entry := c.engine.Meta(entryPrefix + prefix)
		if len(entry.Value) > 0 {
			return mvcc.ErrConflict
		}
		if err := c.checkNoOverlap(prefix); err != nil {
			return err
		}
		if previous != "" && strings.HasPrefix(prefix, previous) {
			return fmt.Errorf("the key prefixes %q and %q overlap", previous, prefix)
		}
		previous = prefix
		c.notePrefix(prefix, added[prefix])
		txn.Meta = append(txn.Meta, mvcc.MetaOp{Expect: entry, Value: Entry(prefix, added[prefix].ServedAt(prefix)).Value})
	}
	_, err := c.engine.Commit(ctx, txn)
	return err
}

func (c *Catalogue) open(prefix string, d Description) *atomic.Pointer[Description] {
	if c.opened[prefix] == nil {
		c.opened[prefix] = new(atomic.Pointer[Description])
	}
	c.opened[prefix].Store(&d)
	return c.opened[prefix]
}

// checkNoOverlap looks for a resource around prefix, and then for one inside it.
func (c *Catalogue) checkNoOverlap(prefix string) error {
	overlaps := func(entry record.Meta) error {
		return fmt.Errorf("the key prefix %q overlaps %q, which another resource has: choose another", prefix, strings.TrimPrefix(entry.Key, entryPrefix))
	}
	for i := range len(prefix) {
		if prefix[i] != '/' {
			continue
		}
		if outer := c.engine.Meta(entryPrefix + prefix[:i+1]); len(outer.Value) > 0 {
			return overlaps(outer)
		}
	}
	for inner := range c.engine.ScanMeta(entryPrefix + prefix) {
		return overlaps(inner)
	}
	return nil
}

// hasObjects also returns true if it cannot tell.
func (c *Catalogue) hasObjects(ctx context.Context, prefix string) bool {
	for r, err := range c.engine.Scan(ctx, mvcc.Scope{Key: prefix}, "", c.engine.State().Head, 1) {
		return r != nil || err != nil
	}
	return false
}
