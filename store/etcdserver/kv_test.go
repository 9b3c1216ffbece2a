package etcdserver_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcdserver"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

// Most answers are compared with those of a real etcd, in store/integration.

func TestWhatIsNotServedSaysWhy(t *testing.T) {
	s, ctx := serve(t, inMemory(t), etcdserver.Config{}), t.Context()
	lease := must(s.Grant(ctx, 60)).ID
	failure := func(_ any, err error) error { return err }
	for reason, err := range map[string]error{
		"share a revision":    failure(s.Txn(ctx).Then(clientv3.OpPut("a", ""), clientv3.OpDelete("b")).Commit()),
		"nested":              failure(s.Txn(ctx).Else(clientv3.OpTxn(nil, nil, nil)).Commit()),
		"single keys":         failure(s.Txn(ctx).If(clientv3.Compare(clientv3.Version("a"), "=", 0).WithPrefix()).Commit()),
		"the limit is 4096":   failure(s.Put(ctx, strings.Repeat("k", 4097), "")),
		"renewed":             failure(s.KeepAliveOnce(ctx, lease)),
		"revoked":             failure(s.Revoke(ctx, lease)),
		"one member":          failure(s.MemberRemove(ctx, 1)),
		"logbook shrink":      failure(s.Defragment(ctx, s.Endpoints()[0])),
		"logbook backup":      failure(s.SnapshotWithVersion(ctx)),
		"logbook check":       failure(s.HashKV(ctx, s.Endpoints()[0], 0)),
		"client certificates": failure(s.AuthEnable(ctx)),
	} {
		assert.Equal(t, codes.Unimplemented, status.Code(err), reason)
		assert.ErrorContains(t, err, reason)
	}
	assert.EqualValues(t, 1, s.head(), "nothing was written")
}

func TestARequestPastTheLimitIsRefused(t *testing.T) {
	s := serve(t, inMemory(t, store.WithObjectLimit(2000)), etcdserver.Config{MaxRequestBytes: 3000})
	s.put("fits", strings.Repeat("x", 2000))
	_, err := s.Put(t.Context(), "key", strings.Repeat("x", 2001))
	assert.Equal(t, rpctypes.ErrRequestTooLarge, err, "the object limit")
	_, err = s.Put(t.Context(), strings.Repeat("k", 1500), strings.Repeat("x", 1500))
	assert.Equal(t, rpctypes.ErrRequestTooLarge, err, "the request limit")
	_, err = s.Put(t.Context(), "key", strings.Repeat("x", 8<<20))
	assert.Equal(t, codes.ResourceExhausted, status.Code(err), "gRPC refuses it unread")
}

func TestAResponseThatGRPCCannotSendIsRefusedUnencoded(t *testing.T) {
	s := serve(t, inMemory(t), etcdserver.Config{})
	for i := range 17 {
		s.put(fmt.Sprint("/large/", i), strings.Repeat("x", 1<<20))
	}
	_, err := s.Txn(t.Context()).Then(slices.Repeat([]clientv3.Op{clientv3.OpGet("/large/", clientv3.WithPrefix())}, 128)...).Commit()
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))
	assert.ErrorContains(t, err, "read in pages")
}

func TestACompactionWaitsForTheFreeingOnlyIfItIsPhysical(t *testing.T) {
	db, ctx := inMemory(t), t.Context()
	s := serve(t, db, etcdserver.Config{})
	for range 10 {
		s.put("a", "1")
	}
	must(s.Compact(ctx, 5, clientv3.WithCompactPhysical()))
	left := db.Stats().HistoryBytes
	must(s.Compact(ctx, 11))
	assert.EqualValues(t, 10, db.Stats().Floor.Revision())
	assert.Eventually(t, func() bool { return db.Stats().HistoryBytes < left }, patience/2, pollInterval, "sooner than the next check of age")
}

func TestOnlyTheFirstPageOfAListCountsItsKeys(t *testing.T) {
	db := inMemory(t)
	s := serve(t, db, etcdserver.Config{})
	for i := range 100 {
		s.put(fmt.Sprintf("/pods/%03d", i), "")
	}
	for start, left := "/pods/", int64(100); left > 0; left -= 10 {
		page := must(s.Get(t.Context(), start, clientv3.WithRange("/pods0"), clientv3.WithLimit(10), clientv3.WithRev(101)))
		require.Equal(t, left, page.Count)
		require.Equal(t, left > 10, page.More)
		start = string(page.Kvs[9].Key) + "\x00"
	}
	assert.EqualValues(t, 1, storetest.Inside(db).Stats().CountScans)
}

func TestALongRangeIsStreamedInChunks(t *testing.T) {
	s := serve(t, inMemory(t), etcdserver.Config{})
	for i := range 30 {
		s.put(fmt.Sprintf("/pods/%02d", i), strings.Repeat("x", 100_000))
	}
	var sizes []int
	for chunk := range must(s.GetStream(t.Context(), "/pods/", clientv3.WithPrefix(), clientv3.WithLimit(10))) {
		require.NoError(t, chunk.Err())
		sizes = append(sizes, len(chunk.Kvs))
		if isLast := len(sizes) == 4; assert.Equal(t, isLast, chunk.Header != nil) && isLast {
			assert.Equal(t, []any{int64(31), int64(30), true}, []any{chunk.Header.Revision, chunk.Count, chunk.More})
		}
	}
	assert.Equal(t, []int{3, 3, 3, 1}, sizes)
}

// keepWriting has several clients put new keys under prefix, until stop is called.
func (s served) keepWriting(prefix string) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var writers sync.WaitGroup
	for writer := range 4 {
		writers.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				_, err := s.Put(s.t.Context(), fmt.Sprint(prefix, writer, "-", i), "")
				assert.NoError(s.t, err)
			}
		})
	}
	return func() { cancel(); writers.Wait() }
}

func TestDeletingARangeLeavesNoKeyInItAmidWriters(t *testing.T) {
	s := serve(t, onDisk(t, t.TempDir()), etcdserver.Config{})
	defer s.keepWriting("/pods/")()
	for round := range 40 {
		waitFor := int64(10)
		if round == 0 {
			waitFor = 4200 // more than one ordinary transaction takes
		}
		require.Eventually(t, func() bool {
			return must(s.Get(t.Context(), "/pods/", clientv3.WithPrefix(), clientv3.WithCountOnly())).Count >= waitFor
		}, patience, pollInterval)
		deleted := must(s.Delete(t.Context(), "/pods/", clientv3.WithPrefix()))
		before := must(s.Get(t.Context(), "/pods/", clientv3.WithPrefix(), clientv3.WithCountOnly(), clientv3.WithRev(deleted.Header.Revision-deleted.Deleted)))
		require.Equal(t, before.Count, deleted.Deleted)
		require.Empty(t, s.describe("/pods/", clientv3.WithPrefix(), clientv3.WithRev(deleted.Header.Revision)))
	}
}

func TestEveryPutOfAContendedKeyCounts(t *testing.T) {
	const writers, each = 32, 20
	s := serve(t, onDisk(t, t.TempDir()), etcdserver.Config{})
	var all sync.WaitGroup
	for range writers {
		all.Go(func() {
			for range each {
				s.put("hot", "")
			}
		})
	}
	all.Wait()
	assert.Equal(t, []string{"hot= created 2 modified 641 version 640"}, s.describe("hot"))
}

func TestAFullDatabaseTakesTheStepsOfADeletion(t *testing.T) {
	db := inMemory(t, store.WithSizeLimit(64<<10))
	s, ctx := serve(t, db, etcdserver.Config{}), t.Context()
	object := func(metadata string) string {
		return fmt.Sprintf(`{"kind":"Thing","metadata":{"name":"a"%s},"spec":"%s"}`, metadata, strings.Repeat("x", 2000))
	}
	const encrypted = "k8s:enc:aescbc:v1:key:..."
	s.put("/things/a", object(`,"finalizers":["a"]`))
	s.put("/secrets/a", encrypted)
	var err error
	for i := 0; err == nil; i++ {
		_, err = s.Put(ctx, fmt.Sprint("filler", i), strings.Repeat("x", 1000))
	}
	require.Equal(t, rpctypes.ErrNoSpace, err)
	_, err = s.Put(ctx, "/things/a", object(`,"labels":{"a":"b"}`))
	require.Equal(t, rpctypes.ErrNoSpace, err)

	require.Len(t, must(s.AlarmList(ctx)).Alarms, 1)
	assert.Contains(t, fmt.Sprint(must(s.Status(ctx, s.Endpoints()[0])).Errors), "NOSPACE")
	entries := len(slices.Collect(storetest.Inside(db).Metadata().ScanMeta("")))
	_, err = s.Put(ctx, "/others/a", object(""))
	require.Equal(t, rpctypes.ErrNoSpace, err)
	assert.Len(t, slices.Collect(storetest.Inside(db).Metadata().ScanMeta("")), entries, "a refused put is not catalogued")

	s.put("/secrets/a", encrypted+strings.Repeat("x", 1000))
	s.put("/things/a", object(`,"finalizers":["a"],"deletionTimestamp":"2026-01-01T00:00:00Z"`))
	must(s.Delete(ctx, "/things/a"))
	must(s.Delete(ctx, "filler", clientv3.WithPrefix()))
	s.put("again", strings.Repeat("x", 1000))
	assert.Empty(t, must(s.AlarmList(ctx)).Alarms)
}

func TestOnlyAClientOrALimitCompacts(t *testing.T) {
	clock := testingclock.NewFakeClock(time.Now())
	db := inMemory(t, store.WithClock(clock), store.WithHistoryLimit(10_000))
	s := serve(t, db, etcdserver.Config{})
	s.put("a", "old")
	s.put("a", "new")
	for range 100 { // each step waits for the timers of compaction and of the leases to be set again
		require.Eventually(t, func() bool { return clock.Waiters() == 2 }, patience, time.Millisecond)
		clock.Step(time.Minute)
	}
	require.Equal(t, []string{"a=old created 2 modified 2 version 1"}, s.describe("a", clientv3.WithRev(2)))

	for range 3 {
		s.put("a", strings.Repeat("x", 9000))
	}
	require.Eventually(t, func() bool {
		_, err := s.Get(t.Context(), "a", clientv3.WithRev(2))
		return err == rpctypes.ErrCompacted //nolint:errorlint // as kube-apiserver compares it
	}, patience, pollInterval)

	last := s.put("a", "last")
	require.NoError(t, s.stop())
	assert.Eventually(t, func() bool {
		clock.Step(time.Minute)
		return db.Stats().Floor.Revision() == last
	}, patience, pollInterval, "the retention holds again")
}

func TestAutoCompactionLeavesTheRetentionInForce(t *testing.T) {
	s := serve(t, inMemory(t, store.WithRetention(time.Millisecond)), etcdserver.Config{AutoCompaction: true})
	s.put("a", "old")
	s.put("a", "new")
	assert.Eventually(t, func() bool {
		_, err := s.Get(t.Context(), "a", clientv3.WithRev(2))
		return err != nil
	}, patience, pollInterval)
}

func TestKeysExpireWithTheirLeaseAcrossARestart(t *testing.T) {
	dir, clock, ctx := t.TempDir(), testingclock.NewFakeClock(time.Now()), t.Context()
	db := onDisk(t, dir, store.WithClock(clock))
	s := serve(t, db, etcdserver.Config{})
	lease := must(s.Grant(ctx, 600)).ID
	s.put("early", "", clientv3.WithLease(lease))
	s.put("freed", "", clientv3.WithLease(lease))
	s.put("freed", "")
	require.NoError(t, db.Close())

	clock.Step(599 * time.Second)
	db = onDisk(t, dir, store.WithClock(clock))
	s = serve(t, db, etcdserver.Config{})
	s.put("late", "", clientv3.WithLease(lease))
	left := must(s.TimeToLive(ctx, lease, clientv3.WithAttachedKeys()))
	assert.Equal(t, []any{int64(1), int64(600), [][]byte{[]byte("early"), []byte("late")}}, []any{left.TTL, left.GrantedTTL, left.Keys})

	clock.Step(time.Second)
	require.Eventually(t, func() bool { return len(s.describe("", clientv3.WithFromKey())) == 1 }, patience, pollInterval)
	assert.Equal(t, []string{"freed= created 3 modified 4 version 2"}, s.describe("freed"))
	_, err := s.Put(ctx, "too late", "", clientv3.WithLease(lease))
	assert.Equal(t, rpctypes.ErrLeaseNotFound, err)
	assert.EqualValues(t, -1, must(s.TimeToLive(ctx, lease)).TTL)
	assert.Empty(t, must(s.Leases(ctx)).Leases)
}
