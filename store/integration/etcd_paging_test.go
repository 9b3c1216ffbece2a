package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcd"
	"github.com/logbook/logbook/store/internal/testing/model"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// createSized creates, in one transaction, Events whose messages have so many bytes.
func (r *replica) createSized(prefix string, count, bytes int) error {
	message := strings.Repeat("x", bytes)
	return r.db.Transact(r.t.Context(), func(tx *store.Tx) (err error) {
		for i := 0; i < count && err == nil; i++ {
			e := model.NewEvent("ns", fmt.Sprint(prefix, "-", i))
			e.Message = message
			_, err = r.events.In(tx).Create(e)
		}
		return err
	})
}

// createLarge creates so many megabytes, in Events of 100 kB, and returns their number.
func (r *replica) createLarge(megabytes int) int {
	for i := range megabytes {
		require.NoError(r.t, r.createSized(fmt.Sprint("large", i), 10, 100_000))
	}
	return 10 * megabytes
}

func receiveLimit(bytes int) func(*clientv3.Config) {
	return func(c *clientv3.Config) { c.MaxCallRecvMsgSize = bytes }
}

func TestEveryLongReadIsPagedByBytes(t *testing.T) {
	t.Parallel()
	cluster, ctx, dir := startEtcd(t, 1), t.Context(), t.TempDir()
	writer, behind := cluster.replica(t), cluster.replica(t)
	behind.deafen()
	objects := writer.createLarge(tier.Pick(3, 4, 150))
	compactEtcd(t, writer.config.Client)
	behind.reconnect()
	assertPaged := func(what string, l *link) {
		t.Helper()
		assert.Less(t, l.largestPage(), 1200<<10, what)
		assert.Greater(t, l.largestPage(), 500<<10, what)
	}

	assert.Len(t, behind.list(from("")), objects)
	assertPaged("reload", behind.link)
	reader := cluster.replica(t, store.ReadOnly()) // as the command opens one, for a backup
	assert.EqualValues(t, objects, reader.db.Stats().Objects)
	assertPaged("load", reader.link)

	plain := etcd.Config{Client: cluster.client(t), Prefix: "/registry/"}
	link := interpose(plain.Client)
	must(etcd.Export(ctx, reader.db, plain))
	assert.Equal(t, objects, must(etcd.Export(ctx, reader.db, plain)), "the second compares what the first wrote")
	assertPaged("export", link)

	plain.Client = cluster.client(t)
	link = interpose(plain.Client)
	assert.Equal(t, objects, must(etcd.Import(ctx, plain, dir)))
	storetest.CleanupDir(t, dir)
	assertPaged("import", link)
}

func TestAPageShrinksWhenSmallObjectsGiveWayToLargeOnes(t *testing.T) {
	t.Parallel()
	tier.SkipIfShort(t)
	const small = 700
	cluster := startEtcd(t, 1)
	writer := cluster.replica(t)
	require.NoError(t, writer.createSized("small", small, 1))
	objects := small + writer.createLarge(2)
	withClient := func(client *clientv3.Client) etcd.Config {
		return etcd.Config{Client: client, Prefix: writer.config.Prefix}
	}

	t.Run("past the client's receive limit", func(t *testing.T) {
		t.Parallel()
		assert.EqualValues(t, objects, openReplica(t, withClient(cluster.client(t, receiveLimit(512<<10)))).db.Stats().Objects)
		_, err := etcd.Open(t.Context(), withClient(cluster.client(t, receiveLimit(64<<10))))
		assert.ErrorContains(t, err, "MaxCallRecvMsgSize", "one object is too much")
	})
	t.Run("past what the network carries in one try", func(t *testing.T) {
		t.Parallel()
		client := cluster.client(t)
		interpose(client).timeOutAbove(600 << 10)
		assert.EqualValues(t, objects, openReplica(t, withClient(client)).db.Stats().Objects)
	})
}

func TestAReplicaThatIsFarBehindCatchesUp(t *testing.T) {
	t.Parallel()
	tier.SkipIfShort(t)
	t.Run("by its watch, through a receive limit of 4 MiB", func(t *testing.T) {
		t.Parallel()
		testBacklog(t, startEtcd(t, 1))
	})
	t.Run("by a reload, if even a fragment is past the limit", func(t *testing.T) {
		t.Parallel()
		catchUpThrough(t, startEtcd(t, 1), 512<<10, 1)
	})
	t.Run("by a reload, if the watch takes too long", func(t *testing.T) {
		t.Parallel()
		cluster := startEtcd(t, 1)
		r, other := cluster.replica(t), cluster.replica(t)
		w := r.watch(from("1"))
		r.deafen()
		other.create("x")
		assert.Equal(t, []string{"x@2"}, r.list(from("")))
		expect(t, w, "ADDED x@2")
	})
}

func testBacklog(t *testing.T, cluster *etcdCluster) {
	logged := catchUpThrough(t, cluster, 4<<20, 6)
	assert.NotContains(t, logged.String(), "larger than max")
}

func catchUpThrough(t *testing.T, cluster *etcdCluster, limit, megabytes int) *logBuffer {
	writer, logged := cluster.replica(t), &logBuffer{}
	r := openReplica(t, etcd.Config{Client: cluster.client(t, receiveLimit(limit)), Prefix: writer.config.Prefix}, logged.option())
	w := r.watch(from("1"))
	r.deafen()
	objects := writer.createLarge(megabytes)
	r.reconnect()

	require.Equal(t, fmt.Sprint(objects+2), r.create("next"))
	for i := range objects {
		expect(t, w, fmt.Sprintf("ADDED large%d-%d@%d", i/10, i%10, i+2))
	}
	return logged
}
