package metrics

import (
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/logbook/logbook/store/internal/base/histogram"
)

// described has every family, as some have no sample until they have something to tell.
// It is complete once the package's variables are set.
var described []*prometheus.Desc

func describe(name, help string, labels ...string) *prometheus.Desc {
	description := prometheus.NewDesc("logbook_"+name, help, labels, nil)
	described = append(described, description)
	return description
}

// family is a gauge or a counter, with a sample for each set of labels.
type family struct {
	description *prometheus.Desc
	valueType   prometheus.ValueType
}

func gauge(name, help string, labels ...string) family {
	return family{describe(name, help, labels...), prometheus.GaugeValue}
}

func counter(name, help string) family {
	return family{describe(name, help), prometheus.CounterValue}
}

// scrape takes the samples of one scrape.
type scrape chan<- prometheus.Metric

func (s scrape) float(f family, value float64, labels ...string) {
	for i, label := range labels {
		if !utf8.ValidString(label) { // Prometheus would refuse it
			labels[i] = strconv.Quote(label)
		}
	}
	s <- prometheus.MustNewConstMetric(f.description, f.valueType, value, labels...)
}

func (s scrape) int(f family, value int64, labels ...string) {
	s.float(f, float64(value), labels...)
}

func (s scrape) bool(f family, value bool) {
	if value {
		s.int(f, 1)
	} else {
		s.int(f, 0)
	}
}

// timestamp leaves out the zero time.
func (s scrape) timestamp(f family, t time.Time) {
	if !t.IsZero() {
		s.float(f, float64(t.UnixMilli())/1000)
	}
}

func (s scrape) histogram(description *prometheus.Desc, h histogram.Snapshot, labels ...string) {
	buckets := map[float64]uint64{}
	for i, bound := range histogram.Bounds {
		buckets[bound.Seconds()] = h.AtMost[i]
	}
	s <- prometheus.MustNewConstHistogram(description, h.Count, h.Sum.Seconds(), buckets, labels...)
}
