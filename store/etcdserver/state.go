package etcdserver

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"

	"github.com/logbook/logbook/store/internal/base/invariant"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

const stateKey = "etcdserver/state"

// state is the metadata entry at stateKey.
type state struct {
	ID uint64 `json:"id"`
	// Compacted is the revision of the last compaction that a client asked for; -1 before the first.
	Compacted int64 `json:"compacted"`
}

// readState returns the state, and its entry for a transaction to compare.
func (s *server) readState() (state, record.Meta, error) {
	current := state{ID: 1, Compacted: -1} // of a read-only database that has never been served
	entry, err := s.readEntry(stateKey, &current)
	return current, entry, err
}

// readEntry leaves value as it is if there is no such entry.
func (s *server) readEntry(key string, value any) (record.Meta, error) {
	entry := s.metadata.Meta(key)
	if len(entry.Value) == 0 {
		return entry, nil
	}
	if err := json.Unmarshal(entry.Value, value); err != nil {
		return entry, fmt.Errorf("the metadata entry %q is unreadable: %w", key, err)
	}
	return entry, nil
}

func replaceEntry[T state | lease](entry record.Meta, value T) mvcc.MetaOp {
	encoded, err := json.Marshal(value)
	invariant.NoError(err, "numbers marshal")
	return mvcc.MetaOp{Expect: entry, Value: encoded}
}

// bootstrap returns the cluster's ID. The first time, it chooses one, and has the database keep lineages.
func (s *server) bootstrap(ctx context.Context) (id uint64, _ error) {
	_, err := s.keys.Transact(ctx, stateKey, func() (mvcc.Txn, error) {
		current, entry, err := s.readState()
		id = current.ID
		if len(entry.Value) > 0 || s.tasks.ReadOnly() {
			return mvcc.Txn{}, err
		}
		id = rand.Uint64() | 1 // never 0, which means none
		current.ID = id
		keepLineages := mvcc.MetaOp{Expect: s.metadata.Meta(record.LineageKey), Value: []byte("true")}
		return mvcc.Txn{Meta: []mvcc.MetaOp{replaceEntry(entry, current), keepLineages}, IgnoreSizeLimit: true}, nil
	})
	return id, err
}
