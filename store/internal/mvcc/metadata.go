package mvcc

import (
	"iter"

	"github.com/logbook/logbook/store/internal/base/record"
)

// Meta returns the metadata entry at key. An absent one has only its key.
func (e *Engine) Meta(key string) record.Meta {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.meta.Get(key)
}

// ScanMeta yields, in key order, the metadata entries whose keys have the
// prefix. It reads in chunks, so they need not be of one moment.
func (e *Engine) ScanMeta(prefix string) iter.Seq[record.Meta] {
	return func(yield func(record.Meta) bool) {
		for entries := e.metaChunk(prefix, ""); len(entries) > 0; {
			for _, m := range entries {
				if !yield(m) {
					return
				}
			}
			entries = e.metaChunk(prefix, entries[len(entries)-1].Key+"\x00")
		}
	}
}

// noteMetadata is called with mu held, after the entries have changed.
func (e *Engine) noteMetadata() {
	e.keepsLineage.Store(len(e.meta.Get(record.LineageKey).Value) > 0)
}

// lineageBytes returns the most that its lineage adds to a new record.
func (e *Engine) lineageBytes() int {
	if e.keepsLineage.Load() {
		return record.MaxLineageBytes
	}
	return 0
}

func (e *Engine) metaChunk(prefix, start string) (entries []record.Meta) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for m := range e.meta.Entries(prefix, start) {
		entries = append(entries, m)
		if len(entries) == chunkKeys {
			break
		}
	}
	return entries
}
