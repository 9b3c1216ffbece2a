package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	corev1 "k8s.io/api/core/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcd"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

const smallQuota = 4 << 20

func startEtcdWithQuota(t *testing.T, bytes int64) *etcdCluster {
	return startEtcd(t, 1, func(c *embed.Config) { c.QuotaBackendBytes = bytes })
}

// untilRefused returns how many writes succeeded before one found no room.
func untilRefused(t *testing.T, write func(i int) error) (written int, refusal error) {
	t.Helper()
	for ; refusal == nil; written++ {
		refusal = write(written)
	}
	require.ErrorIs(t, refusal, store.ErrFull)
	require.NotErrorIs(t, refusal, store.ErrUnknownOutcome)
	return written - 1, refusal
}

func compactEtcdAndWait(t *testing.T, client *clientv3.Client) {
	must(client.Compact(t.Context(), must(client.Get(t.Context(), "/any")).Header.Revision, clientv3.WithCompactPhysical()))
}

// Objects of 1.9 kB are the worst case: two just miss sharing a page of etcd's file.
func TestAtTheSizeLimitEtcdHoldsLessThanTwiceAsMuch(t *testing.T) {
	t.Parallel()
	limit := tier.Pick[int64](2<<20, 2<<20, 8<<20)
	for _, bytes := range tier.Pick([]int{1900}, []int{1900}, []int{100, 500, 1200, 1700, 1800, 1900, 2500, 4000, 20_000}) {
		t.Run(fmt.Sprint(bytes), func(t *testing.T) {
			t.Parallel()
			cluster := startEtcd(t, 1)
			r := openReplica(t, etcd.Config{Client: cluster.client(t), Prefix: "/logbook/"}, store.WithSizeLimit(limit))
			_, refusal := untilRefused(t, func(i int) error { return r.createSized(fmt.Sprint("e", i), 20, bytes) })
			assert.ErrorContains(t, refusal, fmt.Sprint("the limit of ", limit))
			r.delete("e0-0")

			backend, stats := cluster.members[0].Server.Backend(), r.db.Stats()
			backend.ForceCommit()
			ratio := float64(backend.SizeInUse()) / float64(limit)
			t.Logf("objects of %d bytes take %d each on etcd, in all %.2f times the limit", stats.LiveBytes/stats.Objects, backend.SizeInUse()/stats.Objects, ratio)
			assert.Less(t, ratio, 1.7)
		})
	}
}

func TestRoomIsKeptForDeletionsWhateverFillsEtcd(t *testing.T) {
	t.Parallel()
	tier.SkipIfShort(t)
	t.Run("objects, under a size limit above the quota", func(t *testing.T) {
		t.Parallel()
		testWayOut(t, startEtcdWithQuota(t, smallQuota).config(t))
	})
	t.Run("its own history", func(t *testing.T) {
		t.Parallel()
		logged := &logBuffer{}
		cluster := startEtcdWithQuota(t, 2*smallQuota)
		r := cluster.replica(t, store.WithSizeLimit(smallQuota/4), logged.option())
		r.create("x")
		r.create("y")
		rewrite := func(int) error {
			_, err := r.events.Modify(t.Context(), "ns", "x", func(e *corev1.Event) error {
				e.Count, e.Message = e.Count+1, strings.Repeat("x", 100_000)
				return nil
			})
			return err
		}
		_, refusal := untilRefused(t, rewrite)
		r.delete("y")
		assert.ErrorContains(t, refusal, "compact etcd")
		logged.await(t, "etcd is nearly full")

		compactEtcdAndWait(t, r.config.Client)
		assert.EventuallyWithT(t, func(c *assert.CollectT) { assert.NoError(c, rewrite(0)) }, patience, 20*time.Millisecond)
	})
}

// testWayOut needs an etcd with smallQuota. It is neither defragmented nor restarted.
func testWayOut(t *testing.T, config etcd.Config) {
	const perTxn = 20
	r := openReplica(t, config)
	txns, _ := untilRefused(t, func(i int) error { return r.createSized(fmt.Sprint("e", i), perTxn, 1900) })
	assert.Greater(t, txns*perTxn*4096, smallQuota*5/8, "most of the quota is usable")

	var last string
	for i := range 5 * perTxn {
		last = r.delete(fmt.Sprint("e", i/perTxn, "-", i%perTxn))
	}
	require.NoError(t, r.db.Compact(t.Context(), last))
	compactEtcdAndWait(t, config.Client)
	assert.Eventually(t, func() bool { return r.createSized("again", perTxn, 1900) == nil }, patience, 20*time.Millisecond)
	assert.Empty(t, must(config.Client.AlarmList(t.Context())).Alarms)
}

func TestAfterAnotherHasFilledEtcdWritesResumeWithItsAlarm(t *testing.T) {
	t.Parallel()
	cluster, ctx := startEtcdWithQuota(t, 1<<20), t.Context()
	r, client := cluster.replica(t), cluster.client(t)
	r.create("x")
	for err := error(nil); err == nil; {
		_, err = client.Put(ctx, "/another", strings.Repeat("x", 400<<10))
	}
	_, err := r.events.Delete(ctx, "ns", "x", nil)
	require.ErrorIs(t, err, store.ErrFull)
	assert.NotErrorIs(t, err, store.ErrUnknownOutcome)
	assert.ErrorContains(t, err, "disarm its alarm")
	assert.Equal(t, []string{"x@2"}, cluster.replica(t).list(from("")), "a replica can still start, and read")

	must(client.Delete(ctx, "/another"))
	compactEtcdAndWait(t, client)
	must(client.Defragment(ctx, cluster.endpoints()[0]))
	must(client.AlarmDisarm(ctx, &clientv3.AlarmMember{}))
	assert.Equal(t, "3", r.delete("x"))
	assert.Eventually(t, func() bool { return r.createSized("again", 1, 1) == nil }, patience, 20*time.Millisecond)
}
