package metrics_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/metrics"
)

func open(t *testing.T, options ...store.Option) *store.DB {
	t.Helper()
	db, err := store.Open(t.TempDir(), options...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

// scrape returns each sample by its name and the values of its labels, such as "name{a,b}".
// A histogram gives its count, and its sum under the name with "_sum".
func scrape(t *testing.T, registry *prometheus.Registry) map[string]float64 {
	t.Helper()
	families, err := registry.Gather()
	require.NoError(t, err)
	values := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			var labels []string
			for _, label := range m.GetLabel() {
				labels = append(labels, label.GetValue())
			}
			name := strings.TrimSuffix(family.GetName()+"{"+strings.Join(labels, ",")+"}", "{}")
			values[name] = m.GetGauge().GetValue() + m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
			if m.GetHistogram() != nil {
				values[name+"_sum"] = m.GetHistogram().GetSampleSum()
			}
		}
	}
	return values
}

func TestEveryFigureIsAMetric(t *testing.T) {
	db, registry := open(t), prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(metrics.NewCollector(db)))
	pods, err := store.NewCollection(db, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "pods"})
	require.NoError(t, err)
	for i := range 7 {
		_, err := pods.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: fmt.Sprint("web-", i)}})
		require.NoError(t, err)
	}
	_, err = pods.Delete(t.Context(), "prod", "web-0", nil)
	require.NoError(t, err)
	require.NoError(t, db.Compact(t.Context(), "3"))
	w, err := pods.Watch(t.Context(), "", metav1.ListOptions{})
	require.NoError(t, err)
	<-w.ResultChan()
	assert.InDelta(t, 1, scrape(t, registry)["logbook_watchers"], 0)

	require.NoError(t, db.Close()) // so that the figures stand still
	s, values := db.Stats(), scrape(t, registry)
	want := map[string]float64{
		"logbook_revision":                   9,
		"logbook_floor_revision":             3,
		"logbook_objects":                    6,
		"logbook_watchers":                   0,
		"logbook_live_bytes":                 float64(s.LiveBytes),
		"logbook_history_bytes":              float64(s.HistoryBytes),
		"logbook_decoded_bytes":              float64(s.DecodedBytes),
		"logbook_disk_bytes":                 float64(s.DiskBytes),
		"logbook_largest_batch_transactions": float64(s.LargestBatch),
		"logbook_watch_wakeups_total":        float64(s.Wakeups),
		"logbook_ring_misses_total":          float64(s.RingMisses),
		"logbook_transactions_total":         float64(s.Transactions),
		"logbook_batches_total":              float64(s.Batches),
		"logbook_sync_seconds_total":         s.SyncTime.Seconds(),
		"logbook_background_failures_total":  float64(s.BackgroundFailures),
	}
	assert.Subset(t, values, want)
	assert.Len(t, want, reflect.TypeFor[store.Stats]().NumField())
}

func TestLint(t *testing.T) {
	problems, err := testutil.CollectAndLint(metrics.NewCollector(open(t)))
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestSeveralDatabases(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	for _, name := range []string{"a", "b"} {
		require.NoError(t, prometheus.WrapRegistererWith(prometheus.Labels{"db": name}, registry).Register(metrics.NewCollector(open(t))))
	}
	count, err := testutil.GatherAndCount(registry, "logbook_objects")
	require.NoError(t, err)
	assert.Equal(t, 2, count)
}

func TestNoDatabase(t *testing.T) {
	for _, db := range []*store.DB{nil, {}} {
		assert.ErrorContains(t, prometheus.NewRegistry().Register(metrics.NewCollector(db)), "needs a DB")
	}
}
