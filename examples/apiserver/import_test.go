package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientdynamic "k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
)

func importInto(t *testing.T, serverDir string, content []byte) dynamic.ImportReport {
	t.Helper()
	db, err := store.Open(filepath.Join(serverDir, "db"))
	require.NoError(t, err)
	defer db.Close()
	report, err := dynamic.Import(t.Context(), db, dynamic.Read("saved", content), dynamic.ImportOptions{})
	require.NoError(t, err)
	assert.Empty(t, report.Warnings)
	return report
}

func TestItServesAnImportAndAnExportOfItself(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for make test-short")
	}
	first, second := t.TempDir(), t.TempDir()
	for _, file := range []string{"testdata/crd.yaml", "testdata/widgets.yaml", "../quickstart/events.json"} {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		importInto(t, first, content)
	}
	serveImported(t, first)

	db, err := store.Open(filepath.Join(first, "db"), store.ReadOnly())
	require.NoError(t, err)
	var exported strings.Builder
	require.NoError(t, dynamic.Export(t.Context(), db, &exported, dynamic.Query{}))
	require.NoError(t, db.Close())
	assert.NotContains(t, exported.String(), "apiextensions.k8s.io/v1beta1")

	const objects = 1 + 3 + 8 + 1 // and the namespace that the server made
	assert.Equal(t, dynamic.ImportReport{Unchanged: objects}, importInto(t, first, []byte(exported.String())))
	assert.Equal(t, dynamic.ImportReport{Created: objects}, importInto(t, second, []byte(exported.String())))
	serveImported(t, second)
}

func serveImported(t *testing.T, dir string) {
	t.Helper()
	p := start(t, dir)
	defer p.kill()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		widgets, err := clientdynamic.NewForConfigOrDie(p.config).Resource(widgetResource).Namespace("default").List(t.Context(), metav1.ListOptions{})
		require.NoError(c, err)
		assert.Len(c, widgets.Items, 3)
	}, timeout, pollInterval)
	events, err := kubernetes.NewForConfigOrDie(p.config).EventsV1().Events("").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Len(t, events.Items, 8)
}
