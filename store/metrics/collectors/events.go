package collectors

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/logbook/logbook/store/series"
)

var eventsFigures = []figure[series.Stats]{
	{"series_events", prometheus.GaugeValue, "The number of stored Events.", func(s series.Stats) int64 { return s.Events }},
	{"series_bytes", prometheus.GaugeValue, "The size of the stored Events, which their budget bounds.", func(s series.Stats) int64 { return s.Bytes }},
	{"series_evicted_total", prometheus.CounterValue, "The Events that were deleted to make room.", func(s series.Stats) int64 { return s.Evicted }},
	{"series_folded_total", prometheus.CounterValue, "The Events that were folded into others.", func(s series.Stats) int64 { return s.Folded }},
	{"series_dropped_total", prometheus.CounterValue, "The occurrences that a recorder accepted and could not store.", func(s series.Stats) int64 { return s.Dropped }},
}

// NewEventsCollector returns the collector of [series.Events.Stats], whose names begin with "logbook_series_".
func NewEventsCollector(events *series.Events) prometheus.Collector {
	if events == nil || events.Core() == nil {
		return invalid("NewEventsCollector needs Events from series.New")
	}
	prefix := events.Core().Resource().KeyPrefix
	return prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
		stats := events.Stats()
		for _, f := range eventsFigures {
			metrics <- sample(describe(f.name, f.help, prefix), f.valueType, f.value(stats))
		}
	})
}
