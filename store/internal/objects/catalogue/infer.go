package catalogue

import (
	"context"
	"encoding/json"

	"github.com/logbook/logbook/store/internal/mvcc"
)

// Infer is for a client that creates key and has registered no resource. If no resource has that key, or one
// that is empty and so may have changed its kind, it returns the change to the catalogue that must be committed
// with the key. describe returns the prefix "" for a value that does not say what it is.
func (c *Catalogue) Infer(ctx context.Context, key string, describe func() (prefix string, d Description)) []mvcc.MetaOp {
	around := c.prefixAround(key)
	if around != "" && c.hasObjects(ctx, around) {
		return nil
	}
	prefix, d := describe()
	if prefix == "" || prefix != around && c.checkNoOverlap(prefix) != nil {
		return nil
	}
	entry := c.engine.Meta(entryPrefix + prefix)
	var known Description
	if json.Unmarshal(entry.Value, &known) == nil && known.sameKindAndScope(d) && !known.Encrypted {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.notePrefix(prefix, d)
	return []mvcc.MetaOp{{Expect: entry, Value: Entry(prefix, d.ServedAt(prefix)).Value}}
}

// prefixAround returns the prefix of the outermost resource that has key, or "".
func (c *Catalogue) prefixAround(key string) string {
	entryKey := entryPrefix + key
	for i := range len(key) {
		if key[i] == '/' && len(c.engine.Meta(entryKey[:len(entryPrefix)+i+1]).Value) > 0 {
			return key[:i+1]
		}
	}
	return ""
}
