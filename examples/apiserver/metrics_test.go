package main

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes"
)

func (p *process) metrics(t *testing.T) string {
	t.Helper()
	text, err := kubernetes.NewForConfigOrDie(p.config).RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	require.NoError(t, err)
	return string(text)
}

func (p *process) testMetrics(t *testing.T) {
	metrics := p.metrics(t)
	for _, sample := range []string{
		`logbook_commit_duration_seconds_count [1-9]`,
		`logbook_sync_duration_seconds_count [1-9]`,
		`logbook_series_events{prefix="/registry/events/"} [1-9]`,
		`logbook_resource_objects{group="example.com",prefix="/registry/example.com/widgets/",resource="widgets"} [1-9]`,
		`logbook_resource_bytes{group="",prefix="/registry/events/",resource="events"} [1-9]`,
		`logbook_watch_lag_seconds{.*resource="customresourcedefinitions"} `,
		`logbook_size_limit_bytes 8.589934592e\+09`,
		`logbook_failed 0`,
		`logbook_background_failures_total 0`,
		`apiserver_storage_size_bytes{.*} [1-9]`,
		`apiserver_storage_objects{resource="namespaces"} `,
		`apiserver_resource_objects{group="",resource="namespaces"} `,
		`apiserver_resource_size_estimate_bytes{group="",resource="namespaces"} `,
	} {
		assert.True(t, regexp.MustCompile("(?m)^"+sample).MatchString(metrics), sample)
	}
}
