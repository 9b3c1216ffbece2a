package series

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"time"

	"github.com/logbook/logbook/store/internal/base/record"
)

// stampRetention is how long the stamp of a recorder that was never closed is
// kept. A recorder that is cut off for longer can no longer resolve its last write.
const stampRetention = 7 * 24 * time.Hour

// stamp is one recorder's metadata entry. Each of its writes compares the entry
// and sets it to the number of that write, in the same transaction. So the entry
// tells whether a write of unknown outcome was stored, and once it has changed,
// a write that is still on its way can no longer be.
type stamp struct {
	events *Events
	key    string
	last   int64 // the number of the last write begun
}

type stampEntry struct {
	Write     int64 `json:"write"`
	Cancelled bool  `json:"cancelled,omitempty"` // that write was not stored
	Time      int64 `json:"time"`                // in Unix seconds
}

func stampsPrefix(keyPrefix string) string { return "series/stamps" + keyPrefix }

func newStamp(e *Events) stamp {
	return stamp{events: e, key: stampsPrefix(e.config.KeyPrefix) + rand.Text()}
}

// write runs fn in a stamped transaction.
func (s *stamp) write(ctx context.Context, fn func(*countTxn) error) error {
	s.last++
	_, err := s.events.transact(ctx, func(txn *countTxn) error {
		if err := fn(txn); err != nil {
			return err
		}
		return s.set(txn, false)
	})
	return err
}

// resolve reports whether the last write was stored. If it was not, it never will be.
func (s *stamp) resolve(ctx context.Context) (stored bool, err error) {
	_, err = s.events.transact(ctx, func(txn *countTxn) error {
		entry, err := readEntry[stampEntry](txn.metadata, s.key)
		stored = entry.Write == s.last && !entry.Cancelled
		if err != nil || stored {
			return err
		}
		return s.set(txn, true)
	})
	return stored, err
}

func (s *stamp) set(txn *countTxn, cancelled bool) error {
	return writeEntry(txn.metadata, s.key, stampEntry{Write: s.last, Cancelled: cancelled, Time: s.events.tasks.Now().Unix()})
}

// remove does not wait long, as removeStaleStamps will do what it leaves.
func (s *stamp) remove() {
	if s.last == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), maxWriteTime)
	defer cancel()
	_, err := s.events.transact(ctx, func(txn *countTxn) error {
		txn.metadata.SetMeta(s.key, nil)
		return nil
	})
	if err != nil && s.events.tasks.CheckOpen(context.Background()) == nil {
		s.events.tasks.Reporter().Warn("a closed recorder's metadata entry could not be removed; it will be later", err, "key", s.key)
	}
}

// removeStaleStampsInBackground begins at once, for the sake of programs that never run for long.
func (e *Events) removeStaleStampsInBackground(ctx context.Context) {
	for ctx.Err() == nil {
		if err := e.removeStaleStamps(ctx); err != nil && e.tasks.CheckOpen(ctx) == nil {
			e.tasks.Reporter().Warn("the metadata entries of old recorders could not be removed; it will be retried", err)
		}
		select {
		case <-ctx.Done():
		case <-e.tasks.After(time.Hour):
		}
	}
}

// removeStaleStamps removes what recorders have left that were never closed.
func (e *Events) removeStaleStamps(ctx context.Context) error {
	oldest := e.tasks.Now().Add(-stampRetention).Unix()
	isStale := func(value []byte) bool {
		var entry stampEntry
		return json.Unmarshal(value, &entry) != nil || entry.Time < oldest
	}
	stale := slices.DeleteFunc(slices.Collect(e.metadata.ScanMeta(stampsPrefix(e.config.KeyPrefix))),
		func(entry record.Meta) bool { return !isStale(entry.Value) })
	return e.reconcileEntries(ctx, slices.Values(stale), func(txn *countTxn, entry record.Meta) error {
		if isStale(txn.metadata.Meta(entry.Key)) { // its recorder may have written since
			txn.metadata.SetMeta(entry.Key, nil)
		}
		return nil
	})
}
