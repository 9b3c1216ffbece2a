package mvcc_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/base/tasks"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// gatedLog is a memory log whose appends wait for a verdict, if it has a gate,
// and whose discards can be made to fail.
type gatedLog struct {
	log.Log
	gate         chan error
	failDiscards atomic.Bool
}

func (l *gatedLog) Append(g *record.Group) error {
	if l.gate != nil {
		if err := <-l.gate; err != nil {
			return err
		}
	}
	return l.Log.Append(g)
}

func (l *gatedLog) Discard(revs []int64) error {
	if l.failDiscards.Load() {
		return errors.New("no space left")
	}
	return l.Log.Discard(revs)
}

func start(t *testing.T, gated *gatedLog, config mvcc.Config) *mvcc.Engine {
	t.Helper()
	gated.Log = log.NewMemory()
	e, err := mvcc.Open(gated, config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	return e
}

func put(key string, expect int64) mvcc.Txn {
	return mvcc.Txn{Ops: []mvcc.Op{{Action: mvcc.Put, Key: key, Expect: expect, Value: []byte("value")}}}
}

type outcome struct {
	rev int64
	err error
}

// begin starts a commit and returns once it is waiting.
func begin(ctx context.Context, e *mvcc.Engine, txn mvcc.Txn) chan outcome {
	done := make(chan outcome, 1)
	go func() {
		rev, err := e.Commit(ctx, txn)
		done <- outcome{rev, err}
	}()
	synctest.Wait()
	return done
}

func revOf(t *testing.T, e *mvcc.Engine, key string) int64 {
	t.Helper()
	r, _, err := e.Get(t.Context(), key, 0)
	require.NoError(t, err)
	return r.Revision()
}

func TestWhatQueuesIsOneGroupCheckedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gated := &gatedLog{gate: make(chan error)}
		e, ctx := start(t, gated, mvcc.DefaultConfig()), t.Context()
		claim := mvcc.Txn{Meta: []mvcc.MetaOp{{Expect: record.Meta{Key: "m"}, Value: []byte("mine")}}}
		commits := []chan outcome{
			begin(ctx, e, put("/r/a", 0)),
			begin(ctx, e, put("/r/b", 0)),
			begin(ctx, e, put("/r/b", 0)),
			begin(ctx, e, put("/r/b", 3)),
			begin(ctx, e, claim),
			begin(ctx, e, claim),
		}
		close(gated.gate)
		for i, want := range []outcome{{rev: 2}, {rev: 3}, {err: mvcc.ErrConflict}, {rev: 4}, {rev: 4}, {err: mvcc.ErrConflict}} {
			assert.Equal(t, want, <-commits[i], "commit %d", i)
		}
		assert.Equal(t, mvcc.CommitStats{Groups: 2, Transactions: 4, LargestGroup: 3}, e.Stats().CommitStats)
	})
}

func TestNothingIsVisibleBeforeItIsDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gated := &gatedLog{gate: make(chan error)}
		e, ctx := start(t, gated, mvcc.DefaultConfig()), t.Context()
		resource, err := e.Resource(ctx, "/r/")
		require.NoError(t, err)
		feed := resource.Follow(mvcc.Scope{Key: "/r/"}, 1)

		commit := begin(ctx, e, put("/r/a", 0))
		assert.Zero(t, revOf(t, e, "/r/a"))
		assert.Empty(t, feed.Ready())
		assert.EqualValues(t, 1, feed.Progress())

		gated.gate <- assert.AnError
		require.ErrorIs(t, (<-commit).err, assert.AnError)
		assert.Equal(t, record.EmptyState(), e.State())
		assert.Empty(t, feed.Ready())
	})
}

func TestACancelledWriteIsWithdrawnOrOfUnknownOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gated := &gatedLog{gate: make(chan error)}
		e := start(t, gated, mvcc.DefaultConfig())
		ctx, cancel := context.WithCancel(t.Context())
		begin(t.Context(), e, put("/r/first", 0))
		taken := begin(ctx, e, put("/r/taken", 0))
		gated.gate <- nil
		synctest.Wait()
		queued := begin(ctx, e, put("/r/queued", 0))

		cancel()
		assert.Equal(t, context.Canceled, (<-queued).err)
		require.ErrorIs(t, (<-taken).err, errs.ErrUnknownOutcome)
		close(gated.gate)
		synctest.Wait()
		assert.EqualValues(t, 3, revOf(t, e, "/r/taken"))
		assert.Zero(t, revOf(t, e, "/r/queued"))
	})
}

func TestTheQueueIsBoundedAndCloseDrainsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gated, config := &gatedLog{gate: make(chan error)}, mvcc.DefaultConfig()
		config.QueueLimit = 10
		e, ctx := start(t, gated, config), t.Context()
		begin(ctx, e, put("/r/a", 0))
		queued := begin(ctx, e, put("/r/b", 0))
		assert.True(t, apierrors.IsTooManyRequests((<-begin(ctx, e, put("/r/c", 0))).err))

		go e.Close()
		synctest.Wait()
		require.ErrorIs(t, (<-begin(ctx, e, put("/r/d", 0))).err, errs.ErrClosed)
		close(gated.gate)
		assert.Equal(t, outcome{rev: 3}, <-queued)
	})
}

func TestMetadataTakesNoRevision(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := start(t, &gatedLog{}, mvcc.DefaultConfig())
		rev, err := e.Commit(t.Context(), mvcc.Txn{Meta: []mvcc.MetaOp{
			{Expect: e.Meta("m"), Value: []byte("v")},
		}})
		require.NoError(t, err)
		assert.EqualValues(t, 1, rev)
		assert.Equal(t, []byte("v"), e.Meta("m").Value)
		assert.Equal(t, record.State{Seq: 1, Head: 1, Floor: 1}, e.State())
	})
}

func TestAFailedCompactionIsReportedAndTheNextCatchesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reported strings.Builder
		gated, config := &gatedLog{}, mvcc.DefaultConfig()
		config.Reporter = tasks.NewReporter(slog.New(slog.NewTextHandler(&reported, nil)))
		e := start(t, gated, config)
		for range 10 {
			_, err := e.Commit(t.Context(), put("/r/a", revOf(t, e, "/r/a")))
			require.NoError(t, err)
		}

		gated.failDiscards.Store(true)
		time.Sleep(config.Retention)
		synctest.Wait()
		assert.Contains(t, reported.String(), "no space left")
		assert.Positive(t, e.Stats().HistoryBytes)

		gated.failDiscards.Store(false)
		time.Sleep(time.Minute)
		synctest.Wait()
		assert.Zero(t, e.Stats().HistoryBytes)
		_, err := gated.Read([]int64{10})
		assert.ErrorContains(t, err, "discarded")
	})
}

func fill(t *testing.T, e *mvcc.Engine, keys int) {
	t.Helper()
	for i := range keys {
		_, err := e.Commit(t.Context(), put(fmt.Sprintf("/r/ns/%05d", i), 0))
		require.NoError(t, err)
	}
}

func TestAResourceOpenedUnderWritesCountsEachObjectOnce(t *testing.T) {
	e := start(t, &gatedLog{}, mvcc.DefaultConfig())
	const keys = 5000
	fill(t, e, keys)
	deleting := make(chan error, 1)
	go func() {
		defer close(deleting)
		for i := range keys / 2 {
			n := i * 7 % keys
			_, err := e.Commit(t.Context(), mvcc.Txn{Ops: []mvcc.Op{{Action: mvcc.Delete, Key: fmt.Sprintf("/r/ns/%05d", n), Expect: int64(n + 2)}}})
			deleting <- err
		}
	}()
	require.NoError(t, <-deleting)
	opened := make(chan *mvcc.Resource)
	go func() {
		resource, err := e.Resource(t.Context(), "/r/")
		assert.NoError(t, err)
		opened <- resource
	}()
	for err := range deleting {
		require.NoError(t, err)
	}
	assert.Equal(t, mvcc.Usage{Objects: keys / 2, ValueBytes: 5 * keys / 2}, (<-opened).Usage())
}

func TestPagingCountsAtMostOnce(t *testing.T) {
	e, ctx := start(t, &gatedLog{}, mvcc.DefaultConfig()), t.Context()
	resource, err := e.Resource(ctx, "/r/")
	require.NoError(t, err)
	fill(t, e, 1000)

	for _, c := range []struct{ rev, objects, scans int64 }{{1001, 1000, 0}, {901, 900, 1}} {
		start := ""
		for listed := int64(100); listed < c.objects; listed += 100 {
			snapshot, err := resource.Snapshot(ctx, mvcc.Scope{Key: "/r/ns/"}, c.rev, true)
			require.NoError(t, err)
			next := fmt.Sprintf("/r/ns/%05d", listed)
			remaining, err := e.Remaining(ctx, snapshot, start, next, 100)
			require.NoError(t, err)
			assert.Equal(t, c.objects-listed, remaining)
			start = next

			_, err = e.Commit(ctx, put(fmt.Sprintf("/r/ns/late-%d-%d", c.rev, listed), 0))
			require.NoError(t, err)
		}
		assert.Equal(t, c.scans, e.Stats().CountScans)
	}
}

type panickingLog struct {
	log.Log
}

func (panickingLog) Append(*record.Group) error { panic("a bug") }

func TestAPanicInACommitStopsWritesAndHangsNothing(t *testing.T) {
	config := mvcc.DefaultConfig()
	config.Reporter = tasks.NewReporter(slog.New(slog.DiscardHandler))
	e, err := mvcc.Open(panickingLog{log.NewMemory()}, config)
	require.NoError(t, err)

	_, err = e.Commit(t.Context(), put("/r/a", 0))
	require.ErrorIs(t, err, errs.ErrUnknownOutcome)
	assert.True(t, apierrors.IsServiceUnavailable(e.CheckWritable(t.Context())))
	assert.EqualValues(t, 1, e.Stats().BackgroundFailures)
	assert.NoError(t, e.Close())
}
