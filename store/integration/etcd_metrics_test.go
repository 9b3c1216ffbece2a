package integration

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/serving"
)

func TestAReplicasLagGrowsWhileEtcdIsAway(t *testing.T) {
	t.Parallel()
	tier.SkipIfShort(t)
	cluster, options, registry := startEtcd(t, 1), serving.NewOptions(), prometheus.NewPedanticRegistry()
	options.Etcd.Servers, options.MustExist = cluster.endpoints(), true
	_, err := options.Open(t.Context(), registry)
	require.ErrorContains(t, err, `no Logbook database at "/logbook/"`)
	options.MustExist = false
	db := must(options.Open(t.Context(), registry))
	defer db.Close()

	// hasCaughtUp reports whether the lag says that the replica had everything at some time during the scrape.
	hasCaughtUp := func() bool {
		began := time.Now()
		for _, family := range must(registry.Gather()) {
			if family.GetName() == "logbook_replica_lag_seconds" {
				return family.GetMetric()[0].GetGauge().GetValue() <= time.Since(began).Seconds()
			}
		}
		panic("there is no logbook_replica_lag_seconds")
	}
	require.Eventually(t, hasCaughtUp, patience, time.Millisecond)
	cluster.kill(0)
	hasCaughtUp() // a second passes
	assert.False(t, hasCaughtUp())
	cluster.start(0)
	assert.Eventually(t, hasCaughtUp, patience, time.Millisecond)
}
