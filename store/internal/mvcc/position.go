package mvcc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"path"
	"strings"

	"github.com/logbook/logbook/store/internal/base/invariant"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/mvcc/keyindex"
)

// A consumer keeps its position in a metadata entry, and compaction by age does not pass it. The position
// of a consumer that has handled every change is moved up to the head. So that one holds no history back,
// and no compaction makes it look as if it had missed something.

const positionPrefix = "consumers"

// Position is how far a consumer of a resource has come.
type Position struct {
	// Rev is the revision through which it has handled every change.
	Rev int64 `json:"revision"`
	// Next is set while a new consumer goes through the objects that existed at Rev. It is the least key that is left.
	Next string `json:"next,omitempty"`
}

// PositionKey returns the metadata key of a consumer, whose name has no slash.
func PositionKey(resourcePrefix, name string) string {
	return positionPrefix + resourcePrefix + name
}

// DecodePosition returns the position in an entry.
func DecodePosition(entry record.Meta) (p Position, _ error) {
	if err := json.Unmarshal(entry.Value, &p); err != nil {
		return p, fmt.Errorf("the metadata entry %q is unreadable: %w", entry.Key, err)
	}
	return p, nil
}

// Encode returns the value of p's entry.
func (p Position) Encode() []byte {
	encoded, err := json.Marshal(p)
	invariant.NoError(err, "numbers and strings marshal")
	return encoded
}

// skipIfIdle moves the position in entry to rev, if its resource has not changed since. It reports whether it did.
func (e *Engine) skipIfIdle(ctx context.Context, entry record.Meta, rev int64) (_ record.Meta, moved bool) {
	key, isPosition := strings.CutPrefix(entry.Key, positionPrefix)
	if !isPosition {
		return entry, false
	}
	p, err := DecodePosition(entry)
	if err != nil || p.Rev >= rev {
		return entry, false
	}
	resource, err := e.Resource(ctx, path.Dir(key)+"/")
	if err != nil || resource.LastRev() > p.Rev || p.Rev < resource.countedFloor {
		return entry, false
	}
	p.Rev = rev
	return record.Meta{Key: entry.Key, Value: p.Encode()}, true
}

// SkipIdleConsumers moves their positions to the head, before the floor becomes the given one or
// after it has. It makes no room for that, as it is a step of making room.
func (e *Engine) SkipIdleConsumers(ctx context.Context, floor int64) error {
	head := e.State().Head
	for entry := range e.ScanMeta(positionPrefix + "/") {
		if p, _ := DecodePosition(entry); p.Next != "" && p.Rev >= floor {
			continue // it may be handling an object, and would have to start that again
		}
		skipped, moved := e.skipIfIdle(ctx, entry, head)
		if !moved {
			continue
		}
		txn := Txn{Meta: []MetaOp{{Expect: entry, Value: skipped.Value}}, IgnoreSizeLimit: true, urgent: true}
		_, err := e.submit(ctx, &request{txn: txn, cost: costOfWrite(skipped.Size(), false)})
		if err != nil && !errors.Is(err, ErrConflict) && !log.IsNoRoom(err) {
			return err
		}
	}
	return nil
}

// WithIdleConsumersAt returns the entries of an image whose head is moved to rev. No write may be made meanwhile.
func (e *Engine) WithIdleConsumersAt(ctx context.Context, entries iter.Seq[record.Meta], rev int64) iter.Seq[record.Meta] {
	return func(yield func(record.Meta) bool) {
		for entry := range entries {
			if skipped, _ := e.skipIfIdle(ctx, entry, rev); !yield(skipped) {
				return
			}
		}
	}
}

// slowestConsumer returns the key and the revision of the oldest position that can still be served. The caller holds mu.
func (e *Engine) slowestConsumer() (key string, rev int64) {
	rev = math.MaxInt64
	for entry := range e.meta.Entries(positionPrefix+"/", "") {
		if p, err := DecodePosition(entry); err == nil && e.state.Floor <= p.Rev && p.Rev < rev {
			key, rev = entry.Key, p.Rev
		}
	}
	return key, rev
}

// warnOfSlowConsumer logs the consumer that keeps history beyond the retention, if there is one.
func (e *Engine) warnOfSlowConsumer() {
	now := e.tasks.Now()
	e.mu.RLock()
	key, rev := e.slowestConsumer()
	anySize := func(keyindex.Totals) bool { return true }
	holdsBack := key != "" && e.index.FloorFor(now.UnixMicro(), e.cutoff(now), math.MaxInt64, anySize, maxChangesPerRound) > rev
	e.mu.RUnlock()
	if holdsBack {
		e.tasks.Reporter().Caution("history is kept beyond the retention, for a consumer that has not handled it: run the consumer, or delete it",
			"consumer", strings.TrimPrefix(key, positionPrefix), "position", rev)
	}
}
