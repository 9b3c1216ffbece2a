package mvcc

import (
	"time"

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

// NotePoll says that a reader follows changes by asking for the head, as the command does. It has
// no cursor on any ring, so for a while a compaction leaves there what it may have yet to read.
func (e *Engine) NotePoll() {
	e.lastPoll.Store(new(time.Now())) // real time, by which that reader goes
}

func (e *Engine) isPolled() bool {
	const patience = 10 * time.Second
	last := e.lastPoll.Load()
	return last != nil && time.Since(*last) < patience
}

// releaseCompacted has the rings and the cache drop what is below the floor. A ring
// that is still being read keeps it, so this is repeated at each check of age.
func (e *Engine) releaseCompacted() {
	floor := e.State().Floor
	if !e.isPolled() {
		e.trimRings(floor)
	}
	if e.config.DecodeCache != nil {
		e.config.DecodeCache.Compacted(floor)
	}
}

func (e *Engine) trimRings(through int64) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, resource := range e.resources {
		if resource.ring != nil {
			resource.ring.Trim(rv.FromRevision(through))
		}
		for topicRing := range resource.topicRings {
			topicRing.ring.Trim(rv.FromRevision(through))
		}
	}
}
