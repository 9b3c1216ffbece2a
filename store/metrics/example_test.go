package metrics_test

import (
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/metrics"
)

func Example() {
	db, err := store.OpenMemory()
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	registry := prometheus.NewRegistry() // promhttp.HandlerFor serves it
	registry.MustRegister(metrics.NewCollector(db))

	families, _ := registry.Gather()
	for _, family := range families {
		if family.GetName() == "logbook_revision" {
			fmt.Println(family.GetName(), family.GetMetric()[0].GetGauge().GetValue())
		}
	}
	// Output: logbook_revision 1
}
