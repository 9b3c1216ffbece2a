package collectors_test

import (
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/metrics"
	"github.com/logbook/logbook/store/metrics/collectors"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

func Example() {
	db, err := store.OpenMemory()
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	archive, events, err := mirror.NewEventArchive(db, series.Config{})
	if err != nil {
		fmt.Println(err)
		return
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(db), collectors.NewEventsCollector(events), collectors.NewMirrorCollector(archive))

	families, _ := registry.Gather()
	for _, family := range families {
		if family.GetName() == "logbook_series_dropped_total" {
			fmt.Println(family.GetName(), family.GetMetric()[0].GetCounter().GetValue())
		}
	}
	// Output: logbook_series_dropped_total 0
}
