package object

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/logbook/logbook/store/internal/engine"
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
}

func (d Description) String() string {
	if d.Namespaced {
		return fmt.Sprintf("namespaced objects of kind %q", d.Kind)
	}
	return fmt.Sprintf("cluster-scoped objects of kind %q", d.Kind)
}

// Describe enters the handle's resource in the catalogue. It refuses to change
// the kind or the scope of one that has objects, and to put one inside another.
func (h *Handle) Describe(ctx context.Context, d Description) error {
	e := h.store.Engine
	for _, entry := range e.MetaWithPrefix(cataloguePrefix + "/") {
		other := strings.TrimPrefix(entry.Key, cataloguePrefix)
		if other != h.Prefix && (strings.HasPrefix(other, h.Prefix) || strings.HasPrefix(h.Prefix, other)) {
			return fmt.Errorf("the key prefix %q overlaps %q, which another resource has: choose another", h.Prefix, other)
		}
	}
	encoded, _ := json.Marshal(d) // strings and booleans always marshal
	for {
		entry := e.Meta(cataloguePrefix + h.Prefix)
		var known Description
		if json.Unmarshal(entry.Value, &known) == nil && h.Resource.Usage().Objects > 0 &&
			(known.Kind != d.Kind || known.Namespaced != d.Namespaced) {
			return fmt.Errorf("%q holds %v, not %v", h.Prefix, known, d)
		}
		if e.ReadOnly() || bytes.Equal(entry.Value, encoded) {
			return nil
		}
		// Even a full database must open its collections, or nothing could be deleted.
		txn := engine.Txn{Meta: []engine.MetaOp{{Expect: entry, Value: encoded}}, Essential: true}
		if _, err := e.Commit(ctx, txn); !errors.Is(err, engine.ErrConflict) {
			return err
		}
	}
}
