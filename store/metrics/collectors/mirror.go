package collectors

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store/mirror"
)

var sourceFigures = []figure[mirror.Status]{
	{"mirror_failing", prometheus.GaugeValue, "1 from a failure until a watch of the source works again.", func(s mirror.Status) int64 { return oneIf(s.Err != nil) }},
	{"mirror_incomplete", prometheus.GaugeValue, "1 if a change has been skipped since the source was last listed.", func(s mirror.Status) int64 { return oneIf(s.Incomplete) }},
	{"mirror_lists_total", prometheus.CounterValue, "The lists of the source that were begun.", func(s mirror.Status) int64 { return s.Lists }},
	{"mirror_failures_total", prometheus.CounterValue, "The attempts to list or watch the source that failed.", func(s mirror.Status) int64 { return s.Failures }},
	{"mirror_skipped_total", prometheus.CounterValue, "The changes that the store refused for good.", func(s mirror.Status) int64 { return s.Skipped }},
}

// NewMirrorCollector returns the collector of [mirror.Mirror.Status], whose names
// begin with "logbook_mirror_". It has a sample for each source.
func NewMirrorCollector[T codec.Object](m *mirror.Mirror[T]) prometheus.Collector {
	if m == nil || m.Collection() == nil {
		return invalid("NewMirrorCollector needs a mirror from New, NewArchive or NewEventArchive")
	}
	prefix := m.Collection().Resource().KeyPrefix
	c := mirrorCollector{
		statuses: m.Status,
		state:    describe("mirror_state", "1, with what the mirror is doing about the source as a label.", prefix, "source", "state"),
		advanced: describe("mirror_advanced_timestamp_seconds", "When a change, page or bookmark was last stored. Absent until then.", prefix, "source"),
	}
	for _, f := range sourceFigures {
		c.figures = append(c.figures, describe(f.name, f.help, prefix, "source"))
	}
	return c
}

type mirrorCollector struct {
	statuses        func() []mirror.Status
	state, advanced *prometheus.Desc
	figures         []*prometheus.Desc // in the order of sourceFigures
}

func (c mirrorCollector) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- c.state
	descriptions <- c.advanced
	for _, description := range c.figures {
		descriptions <- description
	}
}

func (c mirrorCollector) Collect(metrics chan<- prometheus.Metric) {
	for _, status := range c.statuses() {
		metrics <- sample(c.state, prometheus.GaugeValue, 1, status.Source, string(status.State))
		if !status.Advanced.IsZero() {
			metrics <- sample(c.advanced, prometheus.GaugeValue, status.Advanced.Unix(), status.Source)
		}
		for i, f := range sourceFigures {
			metrics <- sample(c.figures[i], f.valueType, f.value(status), status.Source)
		}
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
