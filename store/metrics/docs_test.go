package metrics_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/metrics"
	"github.com/logbook/logbook/store/metrics/collectors"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// matches returns the first group of each match.
func matches(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	require.NotEmpty(t, found, pattern)
	return found
}

func TestTheRulesAndTheDocsNameWhatThereIs(t *testing.T) {
	db, descriptions := open(t), make(chan *prometheus.Desc, 1000)
	archive, events, err := mirror.NewEventArchive(db, series.Config{})
	require.NoError(t, err)
	metrics.NewCollector(db).Describe(descriptions)
	collectors.NewEventsCollector(events).Describe(descriptions)
	collectors.NewMirrorCollector(archive).Describe(descriptions)
	close(descriptions)
	var described strings.Builder
	for description := range descriptions {
		described.WriteString(description.String())
	}
	names := matches(t, `fqName: "logbook_(\w+)"`, described.String())
	docs, rules := read(t, "../../docs/metrics.md"), read(t, "alerts.yaml")
	assert.Subset(t, matches(t, "`(\\w+)`", docs), names)
	assert.Subset(t, names, matches(t, `logbook_(\w+?)(?:_bucket)?\b`, rules+docs))

	alerts := matches(t, `alert: (\w+)`, rules)
	assert.Equal(t, alerts, matches(t, `### (Logbook\w+)`, docs), "the runbook")
	assert.Equal(t, alerts, matches(t, `alertname: (\w+)`, read(t, "testdata/alerts_test.yaml")), "the tests of promtool")
}
