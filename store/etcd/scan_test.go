package etcd

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/logbook/logbook/store/internal/testing/tier"
)

// sortedKeys serves ranges, and adds up the keys that etcd would have counted for them.
type sortedKeys struct {
	clientv3.KV
	keys    []string
	counted int
}

func (s *sortedKeys) Get(_ context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	op := clientv3.OpGet(key, options...)
	first, _ := slices.BinarySearch(s.keys, key)
	end, _ := slices.BinarySearch(s.keys, string(op.RangeBytes()))
	s.counted += end - first
	page := &clientv3.GetResponse{Count: int64(end - first), More: int64(end-first) > op.Limit()}
	for _, key := range s.keys[first:min(end, first+int(op.Limit()))] {
		page.Kvs = append(page.Kvs, &mvccpb.KeyValue{Key: []byte(key)})
	}
	return page, nil
}

// scanAll checks that a scan visits just the keys, in order, and returns how many etcd counted.
func scanAll(t *testing.T, prefix string, keys []string) (counted int) {
	etcd := &sortedKeys{keys: slices.Concat([]string{"/before"}, keys, []string{clientv3.GetPrefixRangeEnd(prefix)})}
	config := Config{Client: &clientv3.Client{KV: etcd}, Timeout: time.Minute}
	var visited []string
	require.NoError(t, config.scan(t.Context(), prefix, "", 1, func(kv *mvccpb.KeyValue) error {
		visited = append(visited, string(kv.Key))
		return nil
	}))
	require.True(t, slices.Equal(keys, visited), "visited %d of %d keys", len(visited), len(keys))
	return etcd.counted
}

func TestAScanVisitsEachKeyOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(tier.Seed(t), 0))
	for _, count := range []int{0, 1, 2, 3, 40, 700, 30_000} {
		keys := make([]string, count)
		for i := range keys {
			keys[i] = "/registry/"
			for range random.IntN(12) {
				keys[i] += []string{"\x00", "/", "a", "\xff"}[random.IntN(4)]
			}
		}
		slices.Sort(keys)
		scanAll(t, "/registry/", slices.Compact(keys))
	}
}

func TestAScanOfRecordsHasEtcdCountFewKeys(t *testing.T) {
	keys := make([]string, 100_000)
	for i := range keys {
		keys[i] = fmt.Sprintf("/logbook/records/%016x", i+2)
	}
	withoutNarrowing := len(keys) / maxPageKeys * len(keys) / 2
	assert.Less(t, scanAll(t, "/logbook/records/", keys), withoutNarrowing/3)
}
