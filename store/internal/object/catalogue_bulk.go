package object

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/logbook/logbook/store/internal/engine"
)

// Catalogue returns the description of every resource, by key prefix.
func (s *Store) Catalogue() (map[string]Description, error) {
	all := map[string]Description{}
	for entry := range s.engine.ScanMeta(cataloguePrefix + "/") {
		var d Description
		if err := json.Unmarshal(entry.Value, &d); err != nil {
			return nil, fmt.Errorf("the catalogue entry %q is unreadable: %w", entry.Key, err)
		}
		all[strings.TrimPrefix(entry.Key, cataloguePrefix)] = d
	}
	return all, nil
}

// CommitBulk commits any number of writes as one transaction, and with them the
// descriptions of the new resources that they are in, by key prefix. It fails with
// [engine.ErrConflict] if an object has changed or such a resource has appeared.
func (s *Store) CommitBulk(ctx context.Context, ops []engine.Op, added map[string]Description) error {
	s.catalogue.mu.Lock()
	defer s.catalogue.mu.Unlock()

	txn := engine.Txn{Ops: ops, Bulk: true}
	for prefix, d := range added {
		entry := s.engine.Meta(cataloguePrefix + prefix)
		if len(entry.Value) > 0 {
			return engine.ErrConflict
		}
		if err := s.catalogue.checkApart(prefix); err != nil {
			return err
		}
		for other := range added {
			if other != prefix && strings.HasPrefix(other, prefix) {
				return fmt.Errorf("the key prefixes %q and %q overlap", prefix, other)
			}
		}
		txn.Meta = append(txn.Meta, engine.MetaOp{Expect: entry, Value: CatalogueEntry(prefix, d).Value})
	}
	_, err := s.engine.Commit(ctx, txn)
	return err
}
