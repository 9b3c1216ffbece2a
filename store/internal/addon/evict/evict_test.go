package evict_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/addon/evict"
	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

const (
	prefix      = "/events/"
	objectBytes = 1000
	noBudget    = 1 << 40
)

// fixture is a store with objects at prefix, which are ranked oldest first.
type fixture struct {
	t      *testing.T
	store  *objects.Store
	ranked atomic.Int64 // the calls of the rank function
	onRank func(calls int64)
}

func newFixture(t *testing.T, count int, sizeLimit int64) *fixture {
	t.Helper()
	config := objects.DefaultConfig()
	config.SizeLimit = sizeLimit
	db, err := access.Open(log.NewMemory(), config)
	require.NoError(t, err)
	storetest.Cleanup(t, db)
	f := &fixture{t: t, store: storetest.Inside(db), onRank: func(int64) {}}
	for i := range count {
		require.NoError(t, f.put(t.Context(), fmt.Sprint(prefix, i), objectBytes))
	}
	return f
}

func (f *fixture) put(ctx context.Context, key string, size int) error {
	op := mvcc.Op{Action: mvcc.Put, Key: key, Expect: f.store.Records().Peek(key).Revision(), Value: make([]byte, size)}
	return f.store.CommitBulk(ctx, []mvcc.Op{op}, nil)
}

func (f *fixture) start(limit int64) *evict.Budget {
	f.t.Helper()
	budget, err := evict.Start(f.store, prefix, limit, func(r *record.Record) evict.Rank {
		f.onRank(f.ranked.Add(1))
		return evict.Rank{Time: r.Rev}
	})
	require.NoError(f.t, err)
	return budget
}

// writeAndCompact moves the floor past every snapshot.
func (f *fixture) writeAndCompact() {
	assert.NoError(f.t, f.put(f.t.Context(), "/other/busy", 1))
	assert.NoError(f.t, f.store.Compact(f.t.Context(), f.store.Records().State().Head))
}

func TestCompactionDoesNotMakeABudgetRankAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 600 // more than a scan reads at once
		f := newFixture(t, count, 1<<30)
		f.onRank = func(calls int64) {
			if calls == 1 {
				f.writeAndCompact()
			}
		}
		budget := f.start((count - 1) * objectBytes)
		synctest.Wait()
		assert.EqualValues(t, 1, budget.Evicted())
		assert.EqualValues(t, count, f.ranked.Swap(1), "a compaction during the ranking")

		f.writeAndCompact()
		require.NoError(t, f.put(t.Context(), prefix+"new", objectBytes))
		synctest.Wait()
		assert.EqualValues(t, 2, budget.Evicted())
		assert.EqualValues(t, 2, f.ranked.Load(), "a compaction between evictions")
		assert.Nil(t, f.store.Records().Peek(prefix+"1"))
	})
}

func TestAWriteThatWaitsForAnEvictionObeysItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, resume := newFixture(t, 10, 11*objectBytes), make(chan struct{})
		defer close(resume)
		f.onRank = func(int64) { <-resume }
		f.start(5 * objectBytes)
		synctest.Wait()

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, f.put(ctx, "/other/large", 3*objectBytes), context.DeadlineExceeded)
	})
}

func TestTwoBudgetsOnOneResourceEvictNothingInVain(t *testing.T) {
	f := newFixture(t, 10, 20*objectBytes)
	require.NoError(t, f.put(t.Context(), "/other/kept", 9*objectBytes))
	f.start(noBudget)
	f.start(noBudget)
	assert.ErrorIs(t, f.put(t.Context(), "/other/large", 15*objectBytes), errs.ErrFull)
	assert.EqualValues(t, 11, f.store.Stats().Objects)
	assert.NoError(t, f.put(t.Context(), "/other/large", 5*objectBytes))
}
