package storetest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

// forgetfulLog reads back other values than it was given.
type forgetfulLog struct {
	log.Log
}

func (l forgetfulLog) Read(revs []int64) ([]*record.Record, error) {
	records, err := l.Log.Read(revs)
	for i, r := range records {
		records[i] = &record.Record{Rev: r.Rev, PrevRev: r.PrevRev, Key: r.Key, Value: make([]byte, len(r.Value))}
	}
	return records, err
}

func TestALogThatDiffersFromTheIndexIsFound(t *testing.T) {
	db, err := access.Open(forgetfulLog{log.NewMemory()}, objects.DefaultConfig())
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, storetest.CheckIntegrity(t.Context(), db))

	require.NoError(t, storetest.Inside(db).CommitBulk(t.Context(), []mvcc.Op{{Action: mvcc.Put, Key: "/r/a", Value: []byte("value")}}, nil))
	assert.ErrorContains(t, storetest.CheckIntegrity(t.Context(), db), `the index has "/r/a"`)
}
