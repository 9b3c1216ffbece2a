package collectors

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
)

// figure is a metric, and how to read it from a T.
type figure[T any] struct {
	name      string
	valueType prometheus.ValueType
	help      string
	value     func(T) int64
}

func describe(name, help, prefix string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("logbook_"+name, help, labels, prometheus.Labels{"prefix": prefix})
}

// sample returns a metric that fails the scrape if Prometheus refuses a label.
func sample(description *prometheus.Desc, valueType prometheus.ValueType, value int64, labels ...string) prometheus.Metric {
	metric, err := prometheus.NewConstMetric(description, valueType, float64(value), labels...)
	if err != nil {
		return prometheus.NewInvalidMetric(description, err)
	}
	return metric
}

// invalid returns a collector that no registry takes.
func invalid(reason string) prometheus.Collector {
	err := errors.New(reason)
	return prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
		metrics <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
	})
}
