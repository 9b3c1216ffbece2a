// Package collectors exports the figures of Events and of mirrors to Prometheus.
//
//	prometheus.MustRegister(collectors.NewEventsCollector(events), collectors.NewMirrorCollector(pods))
//
// Each sample has the key prefix of its collection as the label "prefix", so one registry takes any
// number of them. They stand apart from package metrics, which has the figures of
// the DB, so that a program with neither does not link client-go.
package collectors
