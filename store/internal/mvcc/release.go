package mvcc

import (
	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/base/record"
)

// DecodeCache keeps memory for records, and is told when it can let go.
type DecodeCache interface {
	// Replaced says that r is no longer live. It is called with the engine's lock held.
	Replaced(r *record.Record)
	// Compacted says that the history below floor is gone.
	Compacted(floor int64)
}

func (e *Engine) releaseReplaced(r *record.Record) {
	if r != nil && e.config.DecodeCache != nil {
		e.config.DecodeCache.Replaced(r)
	}
}

// releaseCompacted has the rings and the cache drop what is below the floor. A ring
// that a watcher is still reading keeps it, so this is repeated at each check of age.
func (e *Engine) releaseCompacted() {
	e.mu.RLock()
	floor := e.state.Floor
	for _, resource := range e.resources {
		if resource.ring != nil {
			resource.ring.Trim(rv.FromRevision(floor))
		}
		for topicRing := range resource.topicRings {
			topicRing.ring.Trim(rv.FromRevision(floor))
		}
	}
	e.mu.RUnlock()
	if e.config.DecodeCache != nil {
		e.config.DecodeCache.Compacted(floor)
	}
}
