// Package metrics exports the figures of a DB to Prometheus.
//
//	prometheus.MustRegister(metrics.NewCollector(db))
//
// An apiserver serves another registry, that of k8s.io/component-base. Package
// apistorage/options registers there, and so does this:
//
//	legacyregistry.RawMustRegister(metrics.NewCollector(db))
//
// The figures are read at the time of the scrape. To register several DBs, give each
// a label with prometheus.WrapRegistererWith. Package collectors has the figures of
// Events and mirrors. docs/metrics.md lists all the metrics, and explains the rules in alerts.yaml.
package metrics

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/objects"
)

// NewCollector returns the collector of db's metrics, whose names begin with
// "logbook_". It goes on working after db is closed.
func NewCollector(db *store.DB) prometheus.Collector {
	inside, err := access.Store(db)
	if err != nil {
		return prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
			err := fmt.Errorf("the collector: %w", err)
			metrics <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		})
	}
	return collector{db, inside}
}

type collector struct {
	db     *store.DB
	inside *objects.Store
}

func (collector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range described {
		descriptions <- description
	}
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	out, m := scrape(metrics), c.inside.Measurements()
	out.stats(c.db.Stats())
	out.space(c.inside.Space())
	out.times(m)
	out.resources(m)
	out.health(m, c.inside.Failure())
}
