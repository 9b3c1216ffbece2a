package metrics_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/metrics"
)

const podLabels = "{,/registry/pods/,pods}"

var longAgo = time.Date(1990, time.May, 1, 0, 0, 0, 0, time.UTC)

func registryOf(t *testing.T, db *store.DB) *prometheus.Registry {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(metrics.NewCollector(db)))
	return registry
}

func podsAt(t *testing.T, db *store.DB, prefix string) *store.Collection[*corev1.Pod] {
	t.Helper()
	pods, err := store.NewCollection(db, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "pods", KeyPrefix: prefix})
	require.NoError(t, err)
	return pods
}

func createPods(t *testing.T, pods *store.Collection[*corev1.Pod], namespace string, n int) {
	t.Helper()
	for i := range n {
		_, err := pods.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("web-", i)}})
		require.NoError(t, err)
	}
}

// steppingClock jumps by an hour each time it is read.
type steppingClock struct{ *testingclock.FakeClock }

func (c steppingClock) Now() time.Time {
	c.Step(time.Hour)
	return c.FakeClock.Now()
}

func (steppingClock) After(time.Duration) <-chan time.Time { return nil }

func TestTimesAreRealWhateverTheClock(t *testing.T) {
	for name, clock := range map[string]store.Clock{"still": testingclock.NewFakeClock(longAgo), "jumping": steppingClock{testingclock.NewFakeClock(longAgo)}} {
		t.Run(name, func(t *testing.T) {
			began := time.Now()
			db := open(t, store.WithClock(clock), store.WithRetention(100*365*24*time.Hour))
			createPods(t, podsAt(t, db, ""), "prod", 5)
			values := scrape(t, registryOf(t, db))
			for _, name := range []string{"logbook_commit_duration_seconds", "logbook_sync_duration_seconds"} {
				assert.InDelta(t, 1+5, values[name], 0, "the catalogue's entry and the Pods")
				assert.Positive(t, values[name+"_sum"])
				assert.Less(t, values[name+"_sum"], time.Since(began).Seconds())
			}
			assert.Greater(t, values["logbook_commit_duration_seconds_sum"], values["logbook_sync_duration_seconds_sum"])
		})
	}
}

func TestEachResourceIsCountedEvenIfNobodyOpensIt(t *testing.T) {
	dir := t.TempDir()
	db, err := store.Open(dir)
	require.NoError(t, err)
	createPods(t, podsAt(t, db, ""), "prod", 3)
	createPods(t, podsAt(t, db, "/mirror/pods/"), "prod", 2)
	require.NoError(t, db.Close())

	db, err = store.Open(dir)
	require.NoError(t, err)
	defer db.Close()
	values := scrape(t, registryOf(t, db))
	assert.Subset(t, values, map[string]float64{"logbook_resource_objects" + podLabels: 3, "logbook_resource_objects{,/mirror/pods/,pods}": 2})
	keyBytes := 3*len("/registry/pods/prod/web-0") + 2*len("/mirror/pods/prod/web-0")
	assert.InDelta(t, values["logbook_live_bytes"]-float64(keyBytes), values["logbook_resource_bytes"+podLabels]+values["logbook_resource_bytes{,/mirror/pods/,pods}"], 0)
}

func TestWatchLagIsTheAgeOfWhatWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := testingclock.NewFakeClock(longAgo)
		db, err := store.OpenMemory(store.WithClock(clock), store.WithRing(8, 1<<20))
		require.NoError(t, err)
		defer db.Close()
		pods, registry := podsAt(t, db, ""), registryOf(t, db)
		lagAfter := func(d time.Duration) float64 {
			synctest.Wait()
			clock.Step(d)
			return scrape(t, registry)["logbook_watch_lag_seconds"+podLabels]
		}
		slow, err := pods.Watch(t.Context(), "prod", metav1.ListOptions{})
		require.NoError(t, err)
		createPods(t, pods, "other", 50)
		assert.Zero(t, lagAfter(time.Minute), "a watch with nothing to deliver")

		createPods(t, pods, "prod", 100)
		assert.InDelta(t, 10, lagAfter(10*time.Second), 0)
		for range 50 {
			<-slow.ResultChan()
		}
		assert.InDelta(t, 15, lagAfter(5*time.Second), 0, "off the ring")
		for range 50 {
			<-slow.ResultChan()
		}
		assert.Zero(t, lagAfter(time.Second))

		stalled, err := pods.Watch(t.Context(), "", metav1.ListOptions{ResourceVersion: "1"})
		require.NoError(t, err)
		assert.InDelta(t, 76, lagAfter(0), 0)
		stalled.Stop()
		assert.Zero(t, lagAfter(0))
	})
}

func TestLastBackup(t *testing.T) {
	clock := testingclock.NewFakeClock(longAgo)
	db, dir := open(t, store.WithClock(clock)), filepath.Join(t.TempDir(), "backup")
	registry := registryOf(t, db)
	assert.NotContains(t, scrape(t, registry), "logbook_last_backup_timestamp_seconds")

	require.NoError(t, db.Backup(t.Context(), dir))
	clock.Step(time.Hour)
	require.Error(t, db.Backup(t.Context(), dir), "it is not empty")
	assert.InDelta(t, longAgo.Unix(), scrape(t, registry)["logbook_last_backup_timestamp_seconds"], 0)
}

func TestBeingFullIsNoFailure(t *testing.T) {
	db := open(t, store.WithSizeLimit(4<<10))
	large := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "large"}, Spec: corev1.PodSpec{Hostname: strings.Repeat("x", 8<<10)}}
	_, err := podsAt(t, db, "").Create(t.Context(), large)
	require.ErrorIs(t, err, store.ErrFull)

	registry := registryOf(t, db)
	assert.Subset(t, scrape(t, registry), map[string]float64{"logbook_full_refusals_total": 1, "logbook_failed": 0, "logbook_full": 1, "logbook_size_limit_bytes": 4 << 10})
	assert.NotContains(t, scrape(t, registry), "logbook_file_size_limit_bytes")
	assert.NotContains(t, scrape(t, registry), "logbook_replica_lag_seconds")
	require.NoError(t, db.Close())
	assert.Subset(t, scrape(t, registry), map[string]float64{"logbook_failed": 1})
}

func TestFullFilesShowUntilThereIsRoomAgain(t *testing.T) {
	const limit = 4 << 20
	db := open(t, store.WithFileSizeLimit(limit))
	pods, registry := podsAt(t, db, ""), registryOf(t, db)
	create := func(i int) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: fmt.Sprint("web-", i)}, Spec: corev1.PodSpec{Hostname: strings.Repeat("x", 50<<10)}}
		_, err := pods.Create(t.Context(), pod)
		return err
	}
	var err error
	stored := 0
	for ; stored < 100; stored++ {
		if err = create(stored); err != nil {
			break
		}
	}
	require.ErrorIs(t, err, store.ErrFull)
	values := scrape(t, registry)
	assert.Subset(t, values, map[string]float64{"logbook_full": 1, "logbook_full_refusals_total": 1, "logbook_failed": 0, "logbook_file_size_limit_bytes": limit})
	assert.Positive(t, values["logbook_disk_reserved_bytes"])
	assert.Positive(t, values["logbook_disk_free_bytes"])
	assert.Greater(t, values["logbook_live_bytes"]/limit, 0.4, "or LogbookNearFileSizeLimit would come too late")

	for i := range stored {
		_, err := pods.Delete(t.Context(), "prod", fmt.Sprint("web-", i), nil)
		require.NoError(t, err)
	}
	require.NoError(t, create(0))
	assert.Zero(t, scrape(t, registry)["logbook_full"])
}
