package integration

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcd"
	"github.com/logbook/logbook/store/internal/testing/application"
	"github.com/logbook/logbook/store/internal/testing/checker"
	"github.com/logbook/logbook/store/internal/testing/model"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/internal/testing/upstream"
)

func TestTheStoreOnEtcdAgreesWithTheModel(t *testing.T) {
	t.Parallel()
	client, databases := startEtcd(t, 1).client(t), 0
	model.Check(t, model.Medium{Lasts: true, New: func() model.Opener {
		databases++
		config := etcd.Config{Client: client, Prefix: fmt.Sprint("/db", databases)}
		return func(options ...store.Option) (*store.DB, error) { return etcd.Open(t.Context(), config, options...) }
	}})
}

func TestAnApplicationCanRelyOnThreeReplicas(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, 1)
	application.Check(t, func(t *testing.T) (replicas []*store.DB) {
		for range 3 {
			replicas = append(replicas, must(etcd.Open(t.Context(), cluster.config(t))))
			storetest.Cleanup(t, replicas[len(replicas)-1])
		}
		return replicas
	})
}

func TestUpstreamSuiteOnEtcd(t *testing.T) {
	t.Parallel()
	tier.SkipIfShort(t)
	cluster := startEtcd(t, 1)
	upstream.Run(t, func(t *testing.T, options ...store.Option) *store.DB {
		db := must(etcd.Open(t.Context(), cluster.config(t), options...))
		storetest.Cleanup(t, db)
		return db
	})
}

func TestThreeReplicasAreLinearizableWhileTheyAndTheLeaderStopAndStart(t *testing.T) {
	t.Parallel()
	tier.SkipIfShort(t)
	cluster := startEtcd(t, 3, func(c *embed.Config) { c.UnsafeNoFsync = false })
	config := checker.Config{Seed: tier.Seed(t), Clients: 6, Calls: 300, ReopenEvery: 150}
	for range 3 {
		own := cluster.config(t)
		options := append(checker.Options(), store.WithLogger(slog.New(slog.DiscardHandler)))
		config.Replicas = append(config.Replicas, func() (*store.DB, error) { return etcd.Open(t.Context(), own, options...) })
	}
	observer := cluster.config(t)
	awaitProgress := func() {
		revision := func() int64 {
			got, err := observer.Client.Get(t.Context(), observer.Prefix+"head")
			if err != nil || len(got.Kvs) == 0 {
				return 0
			}
			return got.Kvs[0].Version
		}
		var first int64
		assert.Eventually(t, func() bool {
			now := revision()
			first = cmp.Or(first, now)
			return now > first+50 && cluster.leader() >= 0
		}, patience, 10*time.Millisecond)
	}
	config.Disturb = func(context.Context) error {
		for round := range tier.Pick(2, 2, 8) {
			awaitProgress()
			leader := max(cluster.leader(), 0)
			if round%2 == 0 {
				cluster.kill(leader)
			} else {
				cluster.stop(leader)
			}
			awaitProgress()
			cluster.start(leader)
			cluster.awaitReady()
		}
		return nil
	}

	report, err := checker.Run(t.Context(), config)
	require.NoError(t, err)
	t.Logf("%+v", report)
	for what, count := range map[string]int{
		"reopenings": report.Reopenings, "compactions": report.Compactions, "expiries": report.Expiries, "bookmarks": report.Bookmarks,
	} {
		assert.Positive(t, count, what)
	}
}
