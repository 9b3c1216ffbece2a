package integration

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcd"
	"github.com/logbook/logbook/store/internal/testing/model"
	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/series"
)

func TestReplicas(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, 1)
	for name, test := range map[string]func(*testing.T, *etcdCluster){
		"a watch and a list go on at another":         testResumingElsewhere,
		"one that is behind answers from the latest":  testStaleReplica,
		"none starves on one key":                     testNoStarvation,
		"nor does a busy one, far from etcd":          testNoStarvationFarAway,
		"a dead one's turn is taken":                  testAbandonedTurn,
		"each expiry happens once":                    testSharedExpiry,
		"compaction is shared and frees etcd's keys":  testSharedCompaction,
		"Events are counted exactly while all fold":   testSharedFolding,
		"they open together on an empty prefix":       testOpeningTogether,
		"a read-only one follows, and writes nothing": testReadOnlyReplica,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, cluster)
		})
	}
}

func testResumingElsewhere(t *testing.T, cluster *etcdCluster) {
	a, b := cluster.replica(t), cluster.replica(t)
	w := a.watch(from("1"))
	a.create("x")
	b.create("y")
	expect(t, w, "ADDED x@2", "ADDED y@3")
	page := must(a.events.List(t.Context(), "", metav1.ListOptions{Limit: 1}))
	a.update("x")
	require.NoError(t, a.db.Close())

	b.delete("y")
	expect(t, b.watch(from("3")), "MODIFIED x@4", "DELETED y@5")
	expect(t, cluster.replica(t).watch(from("3")), "MODIFIED x@4", "DELETED y@5")
	assert.Equal(t, []string{"y@3"}, b.list(metav1.ListOptions{Limit: 1, Continue: page.Continue}))
}

// Each call is made on a replica that has not heard of the other's last write.
func testStaleReplica(t *testing.T, cluster *etcdCluster) {
	ctx := t.Context()
	for name, call := range map[string]func(*testing.T, *replica){
		"get":  func(t *testing.T, r *replica) { assert.EqualValues(t, 1, must(r.events.Get(ctx, "ns", "old")).Count) },
		"list": func(t *testing.T, r *replica) { assert.Equal(t, []string{"new@6", "old@4"}, r.list(from("0"))) },
		"exact": func(t *testing.T, r *replica) {
			assert.Len(t, r.list(metav1.ListOptions{ResourceVersion: "5", ResourceVersionMatch: "Exact"}), 1)
		},
		"version": func(t *testing.T, r *replica) { assert.Equal(t, "6", must(r.db.ResourceVersion(ctx))) },
		"watch":   func(t *testing.T, r *replica) { expect(t, r.watch(from("")), "ADDED new@6", "ADDED old@4") },
		"compact": func(t *testing.T, r *replica) { assert.NoError(t, r.db.Compact(ctx, "6")) },
		"modify":  func(t *testing.T, r *replica) { assert.EqualValues(t, 2, must(r.count(ctx, "old")).Count) },
		"create":  func(t *testing.T, r *replica) { assert.Equal(t, "7", r.create("gone")) },
		"delete":  func(t *testing.T, r *replica) { assert.Equal(t, "7", r.delete("new")) },
		"update that seems to change nothing": func(t *testing.T, r *replica) {
			assert.Equal(t, "7", must(r.events.Update(ctx, model.NewEvent("ns", "old"))).ResourceVersion)
		},
		"changes": func(t *testing.T, r *replica) {
			var versions []string
			for change, err := range r.events.Changes(ctx, "", "3") {
				versions = append(versions, must(change, err).Object.ResourceVersion)
			}
			assert.Equal(t, []string{"4", "5", "6"}, versions)
		},
		"transaction": func(t *testing.T, r *replica) {
			assert.NoError(t, r.db.Transact(ctx, func(tx *store.Tx) error { _, err := r.events.In(tx).Get("ns", "new"); return err }))
		},
		"backup": func(t *testing.T, r *replica) {
			dir := t.TempDir()
			require.NoError(t, r.db.Backup(ctx, dir))
			backup := must(store.Open(dir, store.ReadOnly()))
			defer backup.Close()
			assert.Equal(t, "6", backup.Stats().Revision.String())
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stale, other := cluster.replica(t), cluster.replica(t)
			stale.create("old")
			stale.create("gone")
			stale.deafen()
			other.update("old")
			other.delete("gone")
			other.create("new")
			stale.hear()
			require.Equal(t, "3", stale.db.Stats().Revision.String())
			call(t, stale)
		})
	}
}

func testNoStarvation(t *testing.T, cluster *etcdCluster) {
	const each = 20
	busy, others := cluster.replica(t), []*replica{cluster.replica(t), cluster.replica(t)}
	busy.create("hot")
	var done atomic.Int64
	var flood sync.WaitGroup
	var floodCounts atomic.Int32
	for i := range 16 {
		flood.Go(func() {
			for n := 0; done.Load() < int64(len(others)); n++ {
				if i > 0 {
					busy.create(fmt.Sprint("e", i, "-", n))
				} else if _, err := busy.count(t.Context(), "hot"); assert.NoError(t, err) {
					floodCounts.Add(1)
				}
			}
		})
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	inParallel(len(others), func(i int) {
		defer done.Add(1)
		for range each {
			plans := 0
			_, err := others[i].events.Modify(ctx, "ns", "hot", func(e *corev1.Event) error { plans++; e.Count++; return nil })
			assert.NoError(t, err)
			assert.Less(t, plans, 20, "the write lost again and again")
		}
	})
	flood.Wait()
	assert.Equal(t, floodCounts.Load()+each*2, must(busy.events.Get(ctx, "ns", "hot")).Count)
	config := cluster.config(t)
	assert.Eventually(t, func() bool { busy.update("hot"); return countKeys(t, config, "turns/") == 0 }, patience, time.Millisecond)
}

// The busy replica's writer hears of each conflict only after a slow append of the others' writes.
func testNoStarvationFarAway(t *testing.T, cluster *etcdCluster) {
	busy, rival := cluster.replica(t), cluster.replica(t)
	busy.create("hot")
	for _, r := range []*replica{busy, rival} {
		r.inject(slices.Repeat([]fault{func(commit func() error) error { time.Sleep(40 * time.Millisecond); return commit() }}, 10_000)...)
	}
	var done atomic.Bool
	inParallel(6, func(i int) {
		for n := 0; !done.Load(); n++ {
			switch i {
			case 0:
				plans := 0
				_, err := busy.events.Modify(t.Context(), "ns", "hot", func(e *corev1.Event) error {
					if plans++; plans > 10 {
						return errors.New("the write lost again and again")
					}
					time.Sleep(time.Millisecond) // its own work
					e.Count++
					return nil
				})
				done.Store(!assert.NoError(t, err) || n == 5)
			case 1:
				rival.update("hot")
			default:
				busy.create(fmt.Sprint("e", i, "-", n))
			}
		}
	})
}

func testAbandonedTurn(t *testing.T, cluster *etcdCluster) {
	config := cluster.config(t)
	require.NoError(t, cluster.replica(t).db.Close())
	must(config.Client.Put(t.Context(), config.Prefix+"turns/dead", ""))
	assert.Equal(t, "2", cluster.replica(t).create("x"))
	assert.Zero(t, countKeys(t, config, "turns/"))
}

func testSharedExpiry(t *testing.T, cluster *etcdCluster) {
	const objects = 60
	brief := model.Resource()
	brief.TTL = 20 * time.Millisecond
	replicas := []*replica{cluster.replica(t), cluster.replica(t), cluster.replica(t)}
	w := replicas[0].watch(from("1"))
	inParallel(len(replicas), func(i int) {
		events := must(store.NewCollection(replicas[i].db, brief))
		for n := range objects / len(replicas) {
			must(events.Create(t.Context(), model.NewEvent("ns", fmt.Sprint("e", i, "-", n))))
		}
	})
	seen := map[watch.EventType]int{}
	for range 2 * objects {
		seen[model.Next(t, w).Type]++
	}
	assert.Equal(t, map[watch.EventType]int{watch.Added: objects, watch.Deleted: objects}, seen)
	assert.Equal(t, strconv.Itoa(2*objects+2), replicas[1].create("next"))
}

func testSharedCompaction(t *testing.T, cluster *etcdCluster) {
	replicas := []*replica{cluster.replica(t), cluster.replica(t), cluster.replica(t)}
	var last string
	for i := range 40 {
		r, name := replicas[i%3], fmt.Sprint("e", i)
		r.create(name)
		if last = r.update(name); i >= 5 {
			last = r.delete(name)
		}
	}
	require.NoError(t, replicas[0].db.Compact(t.Context(), "20"))
	assert.Len(t, replicas[1].list(from("")), 5)
	expect(t, replicas[1].watch(from("19")), "ERROR 410")

	inParallel(len(replicas), func(i int) { assert.NoError(t, replicas[i].db.Compact(t.Context(), last)) })
	assert.EqualValues(t, 5, countKeys(t, cluster.config(t), "records/"))
	for _, r := range append(replicas, cluster.replica(t)) {
		assert.Equal(t, []string{"e0@3", "e1@5", "e2@7", "e3@9", "e4@11"}, r.list(from("")))
		assert.Zero(t, r.db.Stats().HistoryBytes)
	}
}

func testSharedFolding(t *testing.T, cluster *etcdCluster) {
	const replicas = 3
	each := tier.Pick(30, 60, 600)
	subject := &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: "ns", Name: "web"}
	var all [replicas]*series.Events
	inParallel(replicas, func(i int) {
		all[i] = must(series.New(cluster.replica(t).db, series.Config{FoldInterval: 5 * time.Millisecond, FlushInterval: time.Millisecond}))
		recorder := must(all[i].NewRecorder(series.Reporter{Controller: "example.com/prober", Instance: "shared"}))
		for n := range each {
			recorder.Eventf(subject, nil, corev1.EventTypeWarning, "Recorded", "Probe", "failed")
			duplicate := model.NewEvent("ns", fmt.Sprint("e", i, "-", n))
			duplicate.InvolvedObject, duplicate.Reason, duplicate.Count, duplicate.Message = *subject, "Folded", 2, strings.Repeat("x", 20<<10)
			must(all[i].Core().Create(t.Context(), duplicate))
		}
		assert.NoError(t, recorder.Close())
	})
	inParallel(replicas, func(i int) { must(all[i].Fold(t.Context())) })

	counts := map[string][]int32{}
	for _, e := range must(all[0].Timeline(t.Context(), series.Query{})) {
		counts[e.Reason] = append(counts[e.Reason], series.Count(e))
	}
	assert.Equal(t, map[string][]int32{"Recorded": {int32(replicas * each)}, "Folded": {int32(2 * replicas * each)}}, counts)
}

func testOpeningTogether(t *testing.T, cluster *etcdCluster) {
	versions := make([]string, 5)
	inParallel(len(versions), func(i int) { versions[i] = cluster.replica(t).create(fmt.Sprint("e", i)) })
	assert.ElementsMatch(t, []string{"2", "3", "4", "5", "6"}, versions)
}

func testReadOnlyReplica(t *testing.T, cluster *etcdCluster) {
	config := cluster.config(t)
	_, err := etcd.Open(t.Context(), config, store.ReadOnly())
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.Zero(t, countKeys(t, config, ""))

	writer, reader := cluster.replica(t), cluster.replica(t, store.ReadOnly(), store.WithRetention(time.Millisecond))
	writer.create("x")
	assert.Equal(t, []string{"x@2"}, reader.list(from("")))
	_, err = reader.count(t.Context(), "x")
	assert.ErrorIs(t, err, store.ErrReadOnly)

	require.NoError(t, writer.db.Compact(t.Context(), writer.update("x")))
	assert.Equal(t, []string{"x@3"}, reader.list(from("")))
	assert.Eventually(t, func() bool { return reader.db.Stats().HistoryBytes == 0 }, patience, time.Millisecond)
}
