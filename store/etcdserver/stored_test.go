package etcdserver_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/etcdserver"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

func configMaps(db *store.DB) *store.Collection[*corev1.ConfigMap] {
	return must(store.NewCollection(db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"}))
}

func TestAClientAndACollectionShareTheirObjects(t *testing.T) {
	db, ctx := inMemory(t), t.Context()
	s := serve(t, db, etcdserver.Config{})
	s.put("/registry/configmaps/ns/a", `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":"ns","name":"a"}}`)
	for i := range 3 {
		must(configMaps(db).Modify(ctx, "ns", "a", func(m *corev1.ConfigMap) error {
			m.Data = map[string]string{"n": fmt.Sprint(i)}
			return nil
		}))
	}
	kv := must(s.Get(ctx, "/registry/configmaps/ns/a")).Kvs[0]
	assert.Equal(t, []int64{2, 5, 4}, []int64{kv.CreateRevision, kv.ModRevision, kv.Version})
}

func TestTheResourceOfANewObjectIsCatalogued(t *testing.T) {
	db, ctx := inMemory(t), t.Context()
	s := serve(t, db, etcdserver.Config{})
	catalogue := func() (found []string) {
		for _, r := range must(dynamic.Resources(ctx, db)) {
			found = append(found, fmt.Sprint(r, " ", r.Kind, " ", r.KeyPrefix, " ", r.ClusterScoped, " ", r.Objects))
		}
		return found
	}
	s.put("/registry/minions/n1", `{"apiVersion":"v1","kind":"Node","metadata":{"name":"n1"}}`)
	s.put("/registry/example.com/widgets/ns/a", `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"namespace":"ns","name":"a"}}`)
	s.put("/registry/around", `{"apiVersion":"v1","kind":"Node","metadata":{"name":"around"}}`)
	s.put("/registry/secrets/ns/a", "k8s:enc:aescbc:v1:key:...")
	s.put("compact_rev_key", "1")
	s.put("/"+strings.Repeat("k", 4090)+"/a", `{"apiVersion":"v1","kind":"Node","metadata":{"name":"a"}}`)
	s.put("/registry/zones/a", "\xd9\xd9\xf7"+string(must(direct.Marshal(map[string]any{
		"apiVersion": "v1", "kind": "Zone", "metadata": map[string]any{"name": "a"}, "spec": 1,
	}))))
	require.ElementsMatch(t, []string{
		"nodes Node /registry/minions/ true 1", "widgets.example.com Widget /registry/example.com/widgets/ false 1", "zones Zone /registry/zones/ true 1",
	}, catalogue())

	must(s.Delete(ctx, "/registry/example.com/", clientv3.WithPrefix())) // and its CRD comes back as another
	s.put("/registry/example.com/widgets/a", `{"apiVersion":"example.com/v1","kind":"Gadget","metadata":{"name":"a"}}`)
	assert.Contains(t, catalogue(), "widgets.example.com Gadget /registry/example.com/widgets/ true 1")
}

// formatOf reads the version from a copy of the bbolt file, as an earlier release would after a crash.
func formatOf(t *testing.T, dir string) (format uint32) {
	path := filepath.Join(t.TempDir(), "copy")
	require.NoError(t, os.WriteFile(path, must(os.ReadFile(filepath.Join(dir, "logbook.db"))), 0o600))
	file := must(bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true}))
	defer file.Close()
	require.NoError(t, file.View(func(tx *bolt.Tx) error {
		format = binary.BigEndian.Uint32(tx.Bucket([]byte("state")).Get([]byte("format")))
		return nil
	}))
	return format
}

func TestOnlyADatabaseThatHasBeenServedIsOfFormat2(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	db := onDisk(t, dir)
	must(configMaps(db).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a"}}))
	require.NoError(t, db.Shrink(ctx))
	require.EqualValues(t, 1, formatOf(t, dir))

	s := serve(t, db, etcdserver.Config{})
	for range 3 {
		s.put("a", "")
	}
	assert.EqualValues(t, 2, formatOf(t, dir), "before the journal has a record that format 1 lacks")
	require.NoError(t, db.Shrink(ctx))
	assert.EqualValues(t, 2, formatOf(t, dir), "after a shrink")

	backup, restored := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "restored")
	require.NoError(t, db.Backup(ctx, backup))
	require.NoError(t, store.Restore(ctx, backup, restored, store.RestoreOptions{}))
	assert.Equal(t, []uint32{2, 2}, []uint32{formatOf(t, backup), formatOf(t, restored)})

	s = serve(t, onDisk(t, restored), etcdserver.Config{})
	floor := s.head()
	assert.Equal(t, []string{"a= created 3 modified 5 version 3"}, s.describe("a", clientv3.WithRev(floor)))
	_, err := s.Get(ctx, "a", clientv3.WithRev(floor-1))
	assert.Equal(t, rpctypes.ErrCompacted, err)
	assert.Equal(t, floor+1, (<-s.Watch(ctx, "a", clientv3.WithRev(floor))).CompactRevision, "what changed at the floor is not known")
}

func TestTheFormatIsRaisedThoughAnEarlierReleaseTookTheCheckpoint(t *testing.T) {
	dir := t.TempDir()
	db := onDisk(t, dir)
	serve(t, db, etcdserver.Config{}).put("a", "")
	require.NoError(t, db.Close())
	file := must(bolt.Open(filepath.Join(dir, "logbook.db"), 0o600, nil))
	require.NoError(t, file.Update(func(tx *bolt.Tx) error {
		format := binary.BigEndian.AppendUint32(nil, 1)
		format = binary.BigEndian.AppendUint32(format, crc32.Checksum(format, crc32.MakeTable(crc32.Castagnoli)))
		return tx.Bucket([]byte("state")).Put([]byte("format"), format)
	}))
	require.NoError(t, file.Close())

	serve(t, onDisk(t, dir), etcdserver.Config{}).put("a", "")
	assert.EqualValues(t, 2, formatOf(t, dir))
}

func copyFixture(t *testing.T, name string) (dir string) {
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("../testdata", name))))
	storetest.CleanupDir(t, dir)
	return dir
}

// fixtureEpoch is when the fixtures were written: see store/testdata/README.md.
var fixtureEpoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

func TestADatabaseOfFormat1CanBeServed(t *testing.T) {
	const key = "/registry/configmaps/fixture/json"
	dir, clock := copyFixture(t, "format-1"), store.WithClock(testingclock.NewFakeClock(fixtureEpoch.Add(time.Minute)))
	lineage := func(s served) []int64 {
		kv := must(s.Get(t.Context(), key)).Kvs[0]
		return []int64{kv.CreateRevision, kv.ModRevision, kv.Version}
	}
	db := onDisk(t, dir, clock, store.ReadOnly())
	s := serve(t, db, etcdserver.Config{})
	assert.Equal(t, []int64{10, 11, 2}, lineage(s), "as if the version before had been the first")
	_, err := s.Delete(t.Context(), key)
	assert.Equal(t, codes.FailedPrecondition, status.Code(err))
	assert.ErrorContains(t, err, "read-only")
	require.NoError(t, db.Close())

	s = serve(t, onDisk(t, dir, clock), etcdserver.Config{})
	s.put(key, "", clientv3.WithIgnoreValue())
	assert.Equal(t, []int64{10, 14, 3}, lineage(s))
}

// Neither the fixture nor what is expected of it may change.
func TestTheFixtureOfFormat2OpensWhole(t *testing.T) {
	dir, clock, ctx := copyFixture(t, "format-2"), testingclock.NewFakeClock(fixtureEpoch.Add(time.Minute)), t.Context()
	for _, options := range [][]store.Option{{store.ReadOnly()}, {}, {}} {
		db := onDisk(t, dir, append(options, store.WithClock(clock))...)
		s := serve(t, db, etcdserver.Config{})
		require.Equal(t, []string{
			"counter=4 created 2 modified 8 version 4", "leased=2 created 5 modified 9 version 2", "plain=1 created 10 modified 10 version 1",
		}, s.describe("", clientv3.WithFromKey()))
		require.Equal(t, []string{"counter=3 created 2 modified 4 version 3"}, s.describe("", clientv3.WithFromKey(), clientv3.WithRev(4)))
		_, err := s.Get(ctx, "counter", clientv3.WithRev(3))
		require.Equal(t, rpctypes.ErrCompacted, err)

		lease := must(s.TimeToLive(ctx, -7, clientv3.WithAttachedKeys()))
		require.Equal(t, []any{int64(3540), int64(3600), [][]byte{[]byte("leased")}}, []any{lease.TTL, lease.GrantedTTL, lease.Keys})
		require.Greater(t, lease.ClusterId, uint64(1))
		require.NoError(t, db.Close())
	}
	clock.Step(time.Hour)
	s := serve(t, onDisk(t, dir, store.WithClock(clock)), etcdserver.Config{})
	assert.Equal(t, clientv3.EventTypeDelete, (<-s.Watch(ctx, "leased", clientv3.WithRev(11))).Events[0].Type)
}

func TestLeasesThatHaveRunOutAreForgotten(t *testing.T) {
	clock := testingclock.NewFakeClock(time.Now())
	db := inMemory(t, store.WithClock(clock))
	s := serve(t, db, etcdserver.Config{})
	for range 600 {
		must(s.Grant(t.Context(), 10))
	}
	must(s.Grant(t.Context(), 9_000_000_000))
	assert.Eventually(t, func() bool {
		clock.Step(time.Minute)
		return len(slices.Collect(storetest.Inside(db).Metadata().ScanMeta("etcdserver/leases/"))) == 1
	}, patience, pollInterval)
	assert.Len(t, must(s.Leases(t.Context())).Leases, 1)
}
