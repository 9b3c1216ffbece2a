package integration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sort"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcd"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/testing/model"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

func lostRequest(func() error) error { return rpctypes.ErrTimeoutDueToConnectionLost }

func lostReply(commit func() error) error {
	return cmp.Or(commit(), rpctypes.ErrTimeoutDueToConnectionLost)
}

// then makes something happen after a fault, before the replica hears of it.
func (f fault) then(happen func()) fault {
	return func(commit func() error) error {
		defer happen()
		return f(commit)
	}
}

func TestAWriteOfUnknownOutcomeIsResolvedByItsID(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, 1)
	// delayed holds a request back, and lets it land once something else has happened.
	delayed := func() (hold fault, land func()) {
		var held func() error
		return func(commit func() error) error { held = commit; return rpctypes.ErrTimeout }, func() { _ = held() }
	}
	for name, faults := range map[string]func(other *replica) []fault{
		"the request is lost": func(*replica) []fault { return []fault{lostRequest, lostRequest} },
		"each reply is lost":  func(*replica) []fault { return []fault{lostReply, lostReply, lostReply} },
		"it lands during a retry": func(*replica) []fault {
			hold, land := delayed()
			return []fault{hold, fault(lostRequest).then(land)}
		},
		"another writes after it": func(o *replica) []fault {
			return []fault{fault(lostReply).then(func() { o.create("y"); o.create("z") })}
		},
		"another takes its number": func(o *replica) []fault {
			hold, land := delayed()
			return []fault{hold.then(func() { o.create("y"); land() })}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, other := cluster.replica(t), cluster.replica(t)
			r.create("x")
			r.inject(faults(other)...)
			version := r.update("x")
			got := must(other.events.Get(t.Context(), "ns", "x"))
			assert.Equal(t, version, got.ResourceVersion)
			assert.EqualValues(t, 1, got.Count)
		})
	}
}

func TestAWriteThatCannotBeResolvedIsReportedAsUnknownAndNeverAppliedTwice(t *testing.T) {
	t.Parallel()
	t.Run("etcd stays out of reach, and it lands later", func(t *testing.T) {
		t.Parallel()
		config := startEtcd(t, 1).config(t)
		config.Timeout = 2 * time.Second
		r := openReplica(t, config)
		r.create("x")
		var tries []func() error
		r.inject(slices.Repeat([]fault{func(commit func() error) error { tries = append(tries, commit); return rpctypes.ErrTimeout }}, 1000)...)
		_, err := r.count(t.Context(), "x")
		require.ErrorIs(t, err, store.ErrUnknownOutcome)

		r.inject()
		require.Greater(t, len(tries), 1)
		for _, commit := range tries {
			require.NoError(t, commit())
		}
		assert.EqualValues(t, 2, must(r.count(t.Context(), "x")).Count)
	})
	t.Run("etcd has compacted the evidence", func(t *testing.T) {
		t.Parallel()
		cluster := startEtcd(t, 1)
		r, other := cluster.replica(t), cluster.replica(t)
		r.create("x")
		r.deafen()
		r.inject(fault(lostReply).then(func() {
			other.create("y")
			other.create("z")
			compactEtcd(t, cluster.client(t))
			r.reconnect()
		}))
		_, err := r.count(t.Context(), "x")
		require.ErrorIs(t, err, store.ErrUnknownOutcome)
		assert.Equal(t, []string{"x@3", "y@4", "z@5"}, r.list(from("")))
	})
}

func TestAReplicaThatEtcdHasCompactedPastReloads(t *testing.T) {
	t.Parallel()
	indexed := metav1.ListOptions{FieldSelector: "reason="}
	fallBehind := func(t *testing.T, floor string) (r *replica, watches []watch.Interface) {
		cluster := startEtcd(t, 1)
		r, other := cluster.replica(t), cluster.replica(t)
		r.create("kept")
		r.create("gone")
		require.Len(t, r.list(indexed), 2)
		watches = []watch.Interface{r.watch(from("3")), r.watch(metav1.ListOptions{ResourceVersion: "3", FieldSelector: "reason="})}
		setMeta(t, r.db, "removed", "value")
		r.deafen()

		other.delete("gone")
		other.create("new")
		other.update("kept")
		setMeta(t, other.db, "removed", "")
		setMeta(t, other.db, "added", "value")
		require.NoError(t, other.db.Compact(t.Context(), floor))
		compactEtcd(t, cluster.client(t))
		r.reconnect()

		assert.Equal(t, []string{"kept@6", "new@5"}, r.list(from("")))
		assert.Equal(t, []string{"kept@6", "new@5"}, r.list(indexed))
		assert.EqualValues(t, 1, *must(r.events.List(t.Context(), "ns", metav1.ListOptions{Limit: 1})).RemainingItemCount)
		e := storetest.Inside(r.db).Metadata()
		assert.Equal(t, []string{"", "value"}, []string{string(e.Meta("removed").Value), string(e.Meta("added").Value)})
		assert.Equal(t, "7", r.update("new"))
		return r, watches
	}

	t.Run("its watchers go on", func(t *testing.T) {
		t.Parallel()
		_, watches := fallBehind(t, "3")
		for _, w := range watches {
			expect(t, w, "DELETED gone@4", "ADDED new@5", "MODIFIED kept@6", "MODIFIED new@7")
		}
	})
	t.Run("those below the floor get a 410", func(t *testing.T) {
		t.Parallel()
		r, watches := fallBehind(t, "5")
		for _, w := range watches {
			expect(t, w, "ERROR 410")
		}
		expect(t, r.watch(from("5")), "MODIFIED kept@6", "MODIFIED new@7")
		expect(t, r.watch(metav1.ListOptions{ResourceVersion: "5", FieldSelector: "reason="}), "MODIFIED kept@6", "MODIFIED new@7")
		require.NoError(t, r.db.Compact(t.Context(), "7"))
		assert.EqualValues(t, 2, countKeys(t, r.config, "records/"))
	})
}

func setMeta(t *testing.T, db *store.DB, key, value string) {
	require.NoError(t, db.Transact(t.Context(), func(tx *store.Tx) error { access.TxMetadata(tx).SetMeta(key, []byte(value)); return nil }))
}

func TestWithoutQuorumCallsFailAtTheirDeadlineAndThenRecover(t *testing.T) {
	t.Parallel()
	tier.SkipIfShort(t)
	cluster := startEtcd(t, 3, func(c *embed.Config) { c.UnsafeNoFsync = false })
	config := cluster.config(t)
	config.Timeout = 3 * time.Second
	r := openReplica(t, config)
	r.create("x")
	w := r.watch(from("2"))
	cluster.stop(0)
	cluster.stop(1)

	briefly := func() context.Context {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		t.Cleanup(cancel)
		return ctx
	}
	_, err := r.events.Get(briefly(), "ns", "x")
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	_, err = r.count(briefly(), "x")
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	_, err = r.db.ResourceVersion(t.Context())
	assert.True(t, apierrors.IsServiceUnavailable(err), "with no deadline: %v", err)
	assert.Equal(t, []string{"x@2"}, r.list(metav1.ListOptions{ResourceVersion: "2", ResourceVersionMatch: "Exact"}))

	cluster.start(0)
	require.Eventually(t, func() bool { _, err := r.count(t.Context(), "x"); return err == nil }, patience, 10*time.Millisecond)
	expect(t, w, "MODIFIED x@3")
}

func TestEtcdsLimitsAreRespected(t *testing.T) {
	t.Parallel()
	tier.SkipIfShort(t)
	cluster := startEtcd(t, 1)
	r, ctx := cluster.replica(t), t.Context()
	sized := func(name string, bytes int) *corev1.Event {
		e := model.NewEvent("ns", name)
		e.Message = strings.Repeat("x", bytes)
		return e
	}

	// Whatever the store lets through, etcd must take.
	for _, count := range []int{1, 129, 4096} {
		refusedFrom := sort.Search(2<<20/count, func(bytes int) bool {
			err := r.createSized(fmt.Sprint("t", count, "-", bytes), count, bytes)
			if err != nil {
				assert.True(t, apierrors.IsRequestEntityTooLargeError(err), "%v", err)
				assert.ErrorContains(t, err, "one request to etcd has room for")
			}
			return err != nil
		})
		assert.Positive(t, refusedFrom)
		assert.Greater(t, (refusedFrom+400)*count, 1500<<10, "most of a request is usable")
	}
	inParallel(8, func(i int) { must(r.events.Create(ctx, sized(fmt.Sprint("together", i), 700<<10))) })

	boastful := cluster.config(t)
	boastful.MaxRequestBytes = 8 << 20
	for _, bytes := range []int{1600 << 10, 2500 << 10} { // past the server's limit, and the client's
		_, err := openReplica(t, boastful).events.Create(ctx, sized("large", bytes))
		assert.True(t, apierrors.IsRequestEntityTooLargeError(err), "%v", err)
	}
}

func TestDamageOnEtcdIsAnErrorThatNamesTheKey(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, 1)
	for name, damage := range map[string]func(prefix, oldHead string) clientv3.Op{
		"no head":          func(p, _ string) clientv3.Op { return clientv3.OpDelete(p + "head") },
		"garbled head":     func(p, _ string) clientv3.Op { return clientv3.OpPut(p+"head", "{") },
		"an older head":    func(p, old string) clientv3.Op { return clientv3.OpPut(p+"head", old) },
		"a missing record": func(p, _ string) clientv3.Op { return clientv3.OpDelete(p + "records/0000000000000002") },
		"a garbled record": func(p, _ string) clientv3.Op { return clientv3.OpPut(p+"records/0000000000000002", "\x01") },
		"a garbled entry":  func(p, _ string) clientv3.Op { return clientv3.OpPut(p+"meta/entry", "\xff") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, config := cluster.replica(t, store.WithLogger(slog.New(slog.DiscardHandler))), cluster.config(t)
			defer func() { _ = r.db.Close() }() // before the check of its integrity
			r.create("x")
			old := must(config.Client.Get(t.Context(), config.Prefix+"head")).Kvs[0].Value
			r.create("y")
			must(config.Client.Do(t.Context(), damage(config.Prefix, string(old))))

			require.EventuallyWithT(t, func(c *assert.CollectT) {
				_, err := r.db.ResourceVersion(t.Context())
				assert.ErrorIs(c, err, store.ErrDamaged)
			}, patience, time.Millisecond)
			_, err := r.count(t.Context(), "x")
			assert.ErrorIs(t, err, store.ErrDamaged)
			_, err = etcd.Open(t.Context(), config)
			assert.ErrorContains(t, err, config.Prefix)
		})
	}
}

func TestALogThatWasRolledBackAndContinuedIsNoticed(t *testing.T) {
	t.Parallel()
	for _, reloads := range []bool{false, true} {
		t.Run(fmt.Sprint("reloads=", reloads), func(t *testing.T) {
			t.Parallel()
			cluster := startEtcd(t, 1)
			r, config := cluster.replica(t, store.WithLogger(slog.New(slog.DiscardHandler))), cluster.config(t)
			defer func() { _ = r.db.Close() }() // before the check of its integrity
			r.create("a")

			// As after a snapshot's restore: another group at this sequence, which r never hears of, and one after it.
			fork := etcd.Config{Client: config.Client, Prefix: "/fork" + config.Prefix}
			for _, kv := range must(config.Client.Get(t.Context(), config.Prefix, clientv3.WithPrefix())).Kvs {
				must(config.Client.Put(t.Context(), "/fork"+string(kv.Key), string(kv.Value)))
			}
			r.create("lost")
			other := openReplica(t, fork)
			other.create("p")
			other.create("q")
			r.deafen()
			var puts []clientv3.Op
			for _, name := range []string{"records/0000000000000004", "head"} {
				puts = append(puts, clientv3.OpPut(config.Prefix+name, string(must(config.Client.Get(t.Context(), fork.Prefix+name)).Kvs[0].Value)))
			}
			must(config.Client.Txn(t.Context()).Then(puts...).Commit())
			if reloads {
				compactEtcd(t, config.Client)
			}
			r.reconnect()

			_, err := r.events.List(t.Context(), "", from(""))
			assert.ErrorIs(t, err, store.ErrDamaged)
		})
	}
}

func TestWritesQueuedBehindOneThatTimesOutAreRefusedWithIt(t *testing.T) {
	t.Parallel()
	tier.SkipIfShort(t)
	config := startEtcd(t, 1).config(t)
	config.Timeout = 2 * time.Second
	r := openReplica(t, config)
	r.inject(slices.Repeat([]fault{lostRequest}, 10_000)...)
	var unknown atomic.Int32
	inParallel(8, func(i int) {
		e := model.NewEvent("ns", fmt.Sprint("e", i))
		e.Message = strings.Repeat("x", 800<<10) // one to a group
		if _, err := r.events.Create(t.Context(), e); errors.Is(err, store.ErrUnknownOutcome) {
			unknown.Add(1)
		} else {
			assert.True(t, apierrors.IsServiceUnavailable(err), "%v", err)
		}
	})
	assert.EqualValues(t, 1, unknown.Load())
}

func TestOpenRefusesWhatItCannotUse(t *testing.T) {
	t.Parallel()
	client, ctx := startEtcd(t, 1).client(t), t.Context()
	must(client.Put(ctx, "/registry/pods/ns/web", "{}"))
	must(client.Put(ctx, "/later/head", `{"format":3}`))
	for cause, config := range map[string]etcd.Config{
		"needs a Client":           {Prefix: "/logbook/"},
		`must be like "/logbook/"`: {Client: client, Prefix: "/"},
		"MaxRequestBytes is 5":     {Client: client, Prefix: "/logbook/", MaxRequestBytes: 5},
		"Timeout is -1ns":          {Client: client, Prefix: "/logbook/", Timeout: -1},
		"QuotaBytes is -1":         {Client: client, Prefix: "/logbook/", QuotaBytes: -1},
		"a prefix that no key has": {Client: client, Prefix: "/registry"},
		"upgrade Logbook":          {Client: client, Prefix: "/later/"},
	} {
		_, err := etcd.Open(ctx, config)
		assert.ErrorContains(t, err, cause)
	}
	_, err := etcd.Open(ctx, etcd.Config{Client: client, Prefix: "/logbook/"}, store.WithRetention(0))
	assert.ErrorContains(t, err, "WithRetention")
	assert.EqualValues(t, 2, countKeys(t, etcd.Config{Client: client}, "/"))
}
