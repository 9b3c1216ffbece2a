package integration

import (
	"crypto/aes"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/apis/example"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	aestransformer "k8s.io/apiserver/pkg/storage/value/encrypt/aes"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
	"github.com/logbook/logbook/store/etcd"
	"github.com/logbook/logbook/store/internal/kube/decorator"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
	"github.com/logbook/logbook/store/internal/testing/model"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/internal/testing/upstream"
)

// encryptedPods is a storage whose values are bound to their keys.
func encryptedPods(t *testing.T, decorate generic.StorageDecorator, servers ...string) storage.Interface {
	config := storagebackend.NewDefaultConfig("/registry", upstream.PodCodec)
	config.Transport.ServerList, config.CompactionInterval = servers, 0
	config.Transformer = must(aestransformer.NewGCMTransformer(must(aes.NewCipher(make([]byte, 32)))))
	s, destroy, err := decorator.Call(decorate, upstream.PodArguments(config.ForResource(upstream.Pods)))
	require.NoError(t, err)
	t.Cleanup(destroy)
	return s
}

func createPod(t *testing.T, s storage.Interface, name string, ttl uint64) *example.Pod {
	var created example.Pod
	require.NoError(t, s.Create(t.Context(), "/pods/ns/"+name, &example.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}}, &created, ttl))
	return &created
}

func listPods(t *testing.T, s storage.Interface) *example.PodList {
	var list example.PodList
	require.NoError(t, s.GetList(t.Context(), "/pods", storage.ListOptions{Recursive: true, Predicate: storage.Everything}, &list))
	return &list
}

func unversioned(list *example.PodList) []example.Pod {
	pods := list.DeepCopy().Items
	for i := range pods {
		pods[i].ResourceVersion = ""
	}
	return pods
}

func TestAnApiserversDataMovesInAndOut(t *testing.T) {
	t.Parallel()
	tier.SkipIfShort(t)
	const hour = 3600
	old, ctx, dir := startEtcd(t, 1), t.Context(), t.TempDir()
	source, onEtcd := etcd.Config{Client: old.client(t), Prefix: "/registry"}, encryptedPods(t, generic.UndecoratedStorage, old.endpoints()...)
	inParallel(10, func(worker int) {
		for i := range 60 { // more than the largest page
			createPod(t, onEtcd, fmt.Sprint("p", worker, "-", i), 0)
		}
	})
	createPod(t, onEtcd, "brief", hour)
	must(source.Client.Put(ctx, "/registry-of-another/key", ""))
	before := listPods(t, onEtcd)

	assert.Equal(t, 601, must(etcd.Import(ctx, source, dir)))
	require.NoError(t, store.Check(ctx, dir))
	db := must(store.Open(dir))
	storetest.Cleanup(t, db)
	served := encryptedPods(t, apistorage.Decorator(db))
	assert.Equal(t, before, listPods(t, served), "versions included")
	assert.Equal(t, must(strconv.Atoi(before.ResourceVersion))+1, must(strconv.Atoi(createPod(t, served, "added", 0).ResourceVersion)))
	expiry := storetest.Inside(db).Records().Peek("/registry/pods/ns/brief").Expiry
	assert.WithinDuration(t, time.Now().Add(time.Hour), time.UnixMicro(expiry), 3*time.Minute)

	fresh := startEtcd(t, 1)
	target := etcd.Config{Client: fresh.client(t), Prefix: "/registry/"}
	link := interpose(target.Client)
	link.inject(func(commit func() error) error { return commit() }, func(func() error) error { return rpctypes.ErrPermissionDenied })
	_, err := etcd.Export(ctx, db, target)
	require.ErrorIs(t, err, rpctypes.ErrPermissionDenied)
	require.Positive(t, countKeys(t, target, ""))
	assert.Equal(t, 602, must(etcd.Export(ctx, db, target)), "it goes on from where it was")

	assert.Equal(t, unversioned(listPods(t, served)), unversioned(listPods(t, encryptedPods(t, generic.UndecoratedStorage, fresh.endpoints()...))))
	was, is := must(source.Client.Get(ctx, "/registry/pods/ns/brief")).Kvs[0], must(target.Client.Get(ctx, "/registry/pods/ns/brief")).Kvs[0]
	assert.Equal(t, was.Value, is.Value)
	assert.InDelta(t, hour, must(target.Client.TimeToLive(ctx, clientv3.LeaseID(is.Lease))).TTL, 180)
	assert.Zero(t, must(target.Client.Get(ctx, "/registry/pods/ns/added")).Kvs[0].Lease)

	// The export wrote many keys at each revision.
	again := t.TempDir()
	must(etcd.Import(ctx, target, again))
	reimported := must(store.Open(again))
	storetest.Cleanup(t, reimported)
	list, versions := listPods(t, encryptedPods(t, apistorage.Decorator(reimported))), map[string]bool{}
	for _, pod := range list.Items {
		versions[pod.ResourceVersion] = true
	}
	assert.Equal(t, unversioned(listPods(t, served)), unversioned(list))
	assert.Len(t, versions, 602)
}

func TestImportAndExportOverwriteNothing(t *testing.T) {
	t.Parallel()
	cluster, ctx := startEtcd(t, 1), t.Context()
	r, plain := cluster.replica(t), etcd.Config{Client: cluster.client(t), Prefix: "/registry/"}
	_, err := etcd.Import(ctx, plain, t.TempDir())
	assert.ErrorContains(t, err, `no key under "/registry/"`)
	_, err = etcd.Import(ctx, cluster.config(t), t.TempDir())
	assert.ErrorContains(t, err, "holds a Logbook database")
	_, err = etcd.Export(ctx, r.db, plain)
	assert.ErrorContains(t, err, `no key under "/registry/"`)
	_, err = etcd.Export(ctx, nil, plain)
	assert.ErrorContains(t, err, "needs a DB")

	r.create("x")
	r.create("y")
	must(plain.Client.Put(ctx, "/registry/events/ns/y", "another"))
	_, err = etcd.Export(ctx, r.db, plain)
	assert.ErrorIs(t, err, fs.ErrExist)
	assert.EqualValues(t, 1, countKeys(t, plain, ""))

	dir := t.TempDir()
	must(etcd.Import(ctx, plain, dir))
	_, err = etcd.Import(ctx, plain, dir)
	assert.ErrorIs(t, err, fs.ErrExist)
}

func TestAnExportReplacesOrMoves(t *testing.T) {
	t.Parallel()
	cluster, ctx, dir := startEtcd(t, 1), t.Context(), t.TempDir()
	home := etcd.Config{Client: cluster.client(t), Prefix: "/registry/"}
	onEtcd := encryptedPods(t, generic.UndecoratedStorage, cluster.endpoints()...)
	for _, name := range []string{"same", "changed", "deleted"} {
		createPod(t, onEtcd, name, 0)
	}
	must(etcd.Import(ctx, home, dir))
	must(home.Client.Put(ctx, "/registry/of-another-server/a", "kept"))
	db := must(store.Open(dir))
	storetest.Cleanup(t, db)
	served := encryptedPods(t, apistorage.Decorator(db))
	for _, name := range []string{"changed", "deleted"} {
		require.NoError(t, served.Delete(ctx, "/pods/ns/"+name, &example.Pod{}, nil, storage.ValidateAllObjectFunc, nil, storage.DeleteOptions{}))
	}
	createPod(t, served, "changed", 0)
	createPod(t, served, "added", 0)

	assert.Equal(t, etcd.ExportReport{Objects: 3, Replaced: 1, Deleted: 1}, must(etcd.ExportWith(ctx, db, home, etcd.ExportOptions{Replace: true})))
	assert.Equal(t, unversioned(listPods(t, served)), unversioned(listPods(t, onEtcd)))
	assert.Len(t, must(home.Client.Get(ctx, "/registry/of-another-server/a")).Kvs, 1)
	assert.Equal(t, etcd.ExportReport{Objects: 3}, must(etcd.ExportWith(ctx, db, home, etcd.ExportOptions{Replace: true})))

	moved := etcd.Config{Client: home.Client, Prefix: "/moved"}
	replica := cluster.replica(t)
	replica.create("x")
	assert.Equal(t, 1, must(etcd.ExportWith(ctx, replica.db, moved, etcd.ExportOptions{KeyPrefix: "/registry"})).Objects)
	assert.Len(t, must(home.Client.Get(ctx, "/moved/events/ns/x")).Kvs, 1)
	_, err := etcd.ExportWith(ctx, replica.db, cluster.config(t), etcd.ExportOptions{KeyPrefix: "/registry", Replace: true})
	assert.ErrorContains(t, err, "holds a Logbook database")

	bound := map[string]catalogue.Description{"/registry/secrets/": {Resource: "secrets", Kind: "Secret"}}
	require.NoError(t, storetest.Inside(db).CommitBulk(ctx, []mvcc.Op{{Action: mvcc.Put, Key: "/registry/secrets/a", Value: []byte("k8s:enc:aesgcm:v1:key:")}}, bound))
	_, err = etcd.ExportWith(ctx, db, moved, etcd.ExportOptions{KeyPrefix: "/registry"})
	assert.ErrorContains(t, err, `would not decrypt as "/moved/secrets/a"`)
}

func TestABackupIsRestoredIntoEtcd(t *testing.T) {
	t.Parallel()
	tier.SkipIfShort(t)
	cluster, ctx, backup := startEtcd(t, 1), t.Context(), t.TempDir()
	local := must(store.OpenMemory())
	storetest.Cleanup(t, local)
	events := must(store.NewCollection(local, model.Resource()))
	create := func(name string, bytes int) {
		e := model.NewEvent("ns", name)
		e.Message = strings.Repeat("x", bytes)
		must(events.Create(ctx, e))
	}
	for i := range 300 {
		create(fmt.Sprintf("e%04d", i), 10_000)
	}
	setMeta(t, local, "entry", "value")
	require.NoError(t, local.Backup(ctx, backup))

	config := cluster.config(t)
	pass, refuse := func(commit func() error) error { return commit() }, func(func() error) error { return rpctypes.ErrPermissionDenied }
	link := interpose(config.Client)
	link.inject(pass, pass, refuse, refuse) // it cannot even clean up, as if killed
	require.ErrorIs(t, etcd.Restore(ctx, backup, config, store.RestoreOptions{}), rpctypes.ErrPermissionDenied)
	_, err := etcd.Open(ctx, config)
	require.ErrorContains(t, err, "must be run again")

	link.inject(lostReply, lostReply, lostReply)
	require.NoError(t, etcd.Restore(ctx, backup, config, store.RestoreOptions{Minimum: "900000000000000000"}))
	r := cluster.replica(t)
	items := r.list(from(""))
	assert.Len(t, items, 300)
	assert.Equal(t, "e0000@2", items[0])
	assert.Equal(t, "value", string(storetest.Inside(r.db).Metadata().Meta("entry").Value))
	assert.Equal(t, "900000000000000001", r.update("e0000"))
	expect(t, r.watch(from("301")), "ERROR 410")
	assert.ErrorIs(t, etcd.Restore(ctx, backup, config, store.RestoreOptions{}), fs.ErrExist)

	create("large", 2<<20)
	backup, config.Prefix = t.TempDir(), "/second/"
	require.NoError(t, local.Backup(ctx, backup))
	assert.ErrorContains(t, etcd.Restore(ctx, backup, config, store.RestoreOptions{}), `"/registry/events/ns/large" takes`)
	assert.Zero(t, countKeys(t, config, ""))
}

func TestAnImportDescribesTheResourcesThatItCanRead(t *testing.T) {
	t.Parallel()
	plain, ctx, dir := etcd.Config{Client: startEtcd(t, 1).client(t), Prefix: "/registry/"}, t.Context(), t.TempDir()
	asProtobuf := must(codec.New[*corev1.Node](corev1.SchemeGroupVersion.WithKind("Node"), codec.Protobuf))
	for key, value := range map[string]string{
		"minions/worker":           string(must(asProtobuf.Encode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}))),
		"example.com/widgets/ns/a": `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"namespace":"ns","name":"a"}}`,
		"secrets/ns/a":             "k8s:enc:aesgcm:v1:key:",
		"garbled/a":                "k8s\x00\xff",
	} {
		must(plain.Client.Put(ctx, plain.Prefix+key, value))
	}
	must(etcd.Import(ctx, plain, dir))
	db := must(store.Open(dir, store.ReadOnly()))
	storetest.Cleanup(t, db)
	assert.Equal(t, map[string]catalogue.Description{
		"/registry/minions/":             {Resource: "nodes", Kind: "Node"},
		"/registry/example.com/widgets/": {Group: "example.com", Resource: "widgets", Kind: "Widget", Namespaced: true},
	}, must(storetest.Inside(db).Catalogue()))
}
