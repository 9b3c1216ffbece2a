// Package metrics exports the figures of a DB to Prometheus.
//
//	prometheus.MustRegister(metrics.NewCollector(db))
//
// Each metric is a field of [store.Stats], read at the time of the scrape. To
// register several DBs, give each a label with prometheus.WrapRegistererWith.
package metrics

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
)

// NewCollector returns the collector of db's metrics, whose names begin with
// "logbook_". It goes on working after db is closed.
func NewCollector(db *store.DB) prometheus.Collector {
	if _, err := access.Store(db); err != nil {
		return prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
			err := fmt.Errorf("the collector: %w", err)
			metrics <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		})
	}
	return prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
		for _, m := range metricsOf(db.Stats()) {
			metrics <- m
		}
	})
}

func metricsOf(s store.Stats) []prometheus.Metric {
	return []prometheus.Metric{
		gauge("revision", "The newest resourceVersion.", s.Revision.Revision()),
		gauge("floor_revision", "The oldest resourceVersion that can be listed exactly or watched from.", s.Floor.Revision()),
		gauge("objects", "The number of live objects.", s.Objects),
		gauge("live_bytes", "The size of the keys and encoded values of the live objects.", s.LiveBytes),
		gauge("history_bytes", "The size of the replaced and deleted versions that are still kept.", s.HistoryBytes),
		gauge("decoded_bytes", "An estimate of the memory of the objects kept decoded.", s.DecodedBytes),
		gauge("disk_bytes", "The size of the files.", s.DiskBytes),
		gauge("watchers", "The number of open watches.", s.Watchers),
		gauge("largest_batch_transactions", "The most transactions that have been committed in one batch.", s.LargestBatch),
		counter("watch_wakeups_total", "The times that a watch went to look for changes.", s.Wakeups),
		counter("ring_misses_total", "The times that a watch had to read its changes from history.", s.RingMisses),
		counter("transactions_total", "The commits that changed something.", s.Transactions),
		counter("batches_total", "The groups in which transactions were committed, with one sync each.", s.Batches),
		counter("sync_seconds_total", "The time spent making batches durable.", s.SyncTime.Seconds()),
		counter("background_failures_total", "The failures of background work, each of which is also logged.", s.BackgroundFailures),
	}
}

func gauge(name, help string, value int64) prometheus.Metric {
	return prometheus.MustNewConstMetric(describe(name, help), prometheus.GaugeValue, float64(value))
}

func counter[N int64 | float64](name, help string, value N) prometheus.Metric {
	return prometheus.MustNewConstMetric(describe(name, help), prometheus.CounterValue, float64(value))
}

func describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("logbook_"+name, help, nil, nil)
}
