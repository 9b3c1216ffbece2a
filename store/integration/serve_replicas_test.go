package integration

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcd"
)

func TestReplicasOnEtcdCanBeServedToo(t *testing.T) {
	t.Parallel()
	cluster, ctx := startEtcd(t, 1), t.Context()
	first := cluster.replica(t)
	format := func(prefix string) []byte { return must(cluster.client(t).Get(ctx, prefix+"head")).Kvs[0].Value }
	require.Contains(t, string(format(first.config.Prefix)), `"format":1`)

	a, b := serveDB(t, first.db), serveDB(t, cluster.replica(t).db)
	lease, events := must(a.Grant(ctx, 3600)).ID, b.Watch(ctx, "counter", clientv3.WithRev(2))
	var writers sync.WaitGroup
	for _, client := range []*clientv3.Client{a, a, b, b} {
		writers.Go(func() {
			for range 10 {
				must(client.Put(ctx, "counter", "", clientv3.WithLease(lease)))
			}
		})
	}
	writers.Wait()
	for version := int64(1); version <= 40; {
		for _, event := range (<-events).Events {
			require.Equal(t, []int64{2, version + 1, version, int64(lease)}, []int64{event.Kv.CreateRevision, event.Kv.ModRevision, event.Kv.Version, event.Kv.Lease})
			version++
		}
	}
	must(a.Compact(ctx, 30))
	_, err := b.Get(ctx, "counter", clientv3.WithRev(29))
	assert.Equal(t, rpctypes.ErrCompacted, err)
	assert.Contains(t, string(format(first.config.Prefix)), `"format":2`)

	backup, restored := t.TempDir(), etcd.Config{Client: cluster.client(t), Prefix: "/restored/"}
	require.NoError(t, first.db.Backup(ctx, backup))
	require.NoError(t, etcd.Restore(ctx, backup, restored, store.RestoreOptions{}))
	assert.Contains(t, string(format(restored.Prefix)), `"format":2`)
	assert.EqualValues(t, 40, must(serveDB(t, openReplica(t, restored).db).Get(ctx, "counter")).Kvs[0].Version)
}
