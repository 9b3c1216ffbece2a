package collectors_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/metrics/collectors"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

func open(t *testing.T, options ...store.Option) *store.DB {
	t.Helper()
	db, err := store.OpenMemory(append(options, store.WithLogger(slog.New(slog.DiscardHandler)))...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

// scrape returns each sample by its name and the values of its labels, such as "series_events /events/".
func scrape(t *testing.T, all ...prometheus.Collector) map[string]int64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	for _, collector := range all {
		require.NoError(t, registry.Register(collector))
	}
	problems, err := testutil.GatherAndLint(registry)
	require.NoError(t, err)
	assert.Empty(t, problems)
	families, err := registry.Gather()
	require.NoError(t, err)
	values := map[string]int64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := strings.TrimPrefix(family.GetName(), "logbook_")
			for _, label := range m.GetLabel() {
				name += " " + label.GetValue()
			}
			values[name] = int64(m.GetGauge().GetValue() + m.GetCounter().GetValue())
		}
	}
	return values
}

func TestEachFigureOfEventsIsAMetric(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events, err := series.New(open(t), series.Config{KeyPrefix: "/events/", Budget: 4 << 10})
		require.NoError(t, err)
		create := func(name, reason string) {
			_, err := events.Core().Create(t.Context(), &corev1.Event{
				ObjectMeta:     metav1.ObjectMeta{Namespace: "prod", Name: name},
				InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: "prod", Name: "web"},
				Reason:         reason,
			})
			require.NoError(t, err)
		}
		for i := range 3 {
			create(fmt.Sprint("repeat-", i), "BackOff")
		}
		_, err = events.Fold(t.Context())
		require.NoError(t, err)
		for i := range 100 {
			create(fmt.Sprint("single-", i), fmt.Sprint("Reason", i))
		}
		recorder, err := events.NewRecorder(series.Reporter{Controller: "example.com/prober"})
		require.NoError(t, err)
		recorder.Eventf(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "web"}}, nil, corev1.EventTypeNormal, "NoAction", "", "")
		require.Error(t, recorder.Close())
		synctest.Wait()

		stats := events.Stats()
		require.Positive(t, stats.Evicted)
		want := map[string]int64{
			"series_events /events/":        101 - stats.Evicted,
			"series_bytes /events/":         stats.Bytes,
			"series_evicted_total /events/": stats.Evicted,
			"series_folded_total /events/":  2,
			"series_dropped_total /events/": 1,
		}
		assert.Equal(t, want, scrape(t, collectors.NewEventsCollector(events)))
		assert.Len(t, want, reflect.TypeFor[series.Stats]().NumField())
	})
}

func follow(t *testing.T, m *mirror.Mirror[*corev1.Pod], name string, list cache.ListWithContextFunc) {
	t.Helper()
	quiet := func(context.Context, metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil }
	require.NoError(t, m.Follow(mirror.Source{Name: name, ListerWatcher: &cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: quiet}}))
}

func TestEachSourceOfEachMirrorHasItsSamples(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, store.WithObjectLimit(1<<10))
		mirrorAt := func(prefix string) *mirror.Mirror[*corev1.Pod] {
			m, err := mirror.New(db, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "pods", KeyPrefix: prefix})
			require.NoError(t, err)
			return m
		}
		first, second := mirrorAt("/a/"), mirrorAt("/b/")
		follow(t, first, "east", func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			tooLarge := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", ResourceVersion: "5"}, Spec: corev1.PodSpec{Hostname: strings.Repeat("x", 2<<10)}}
			list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}, Items: []corev1.Pod{tooLarge, tooLarge}}
			list.Items[0].Name, list.Items[1].Name = "one", "two"
			return list, nil
		})
		follow(t, second, "west", func(context.Context, metav1.ListOptions) (runtime.Object, error) { return nil, errors.New("away") })
		synctest.Wait()

		assert.Equal(t, map[string]int64{
			"mirror_state /a/ east Watching":             1,
			"mirror_advanced_timestamp_seconds /a/ east": time.Now().Unix(),
			"mirror_failing /a/ east":                    0,
			"mirror_incomplete /a/ east":                 1,
			"mirror_lists_total /a/ east":                1,
			"mirror_failures_total /a/ east":             0,
			"mirror_skipped_total /a/ east":              2,

			"mirror_state /b/ west Retrying": 1,
			"mirror_failing /b/ west":        1,
			"mirror_incomplete /b/ west":     0,
			"mirror_lists_total /b/ west":    1,
			"mirror_failures_total /b/ west": 1,
			"mirror_skipped_total /b/ west":  0,
		}, scrape(t, collectors.NewMirrorCollector(first), collectors.NewMirrorCollector(second)))

		require.NoError(t, db.Close())
		assert.Contains(t, scrape(t, collectors.NewMirrorCollector(first)), "mirror_state /a/ east Stopped")
	})
}

func TestNothingToCollectIsRefused(t *testing.T) {
	for _, collector := range []prometheus.Collector{
		collectors.NewEventsCollector(nil), collectors.NewEventsCollector(new(series.Events)),
		collectors.NewMirrorCollector[*corev1.Pod](nil), collectors.NewMirrorCollector(new(mirror.Mirror[*corev1.Pod])),
	} {
		assert.ErrorContains(t, prometheus.NewRegistry().Register(collector), "Collector needs")
	}
}
