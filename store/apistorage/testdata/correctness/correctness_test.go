//go:build kube138

// Package correctness holds apistorage against upstream's model of a storage. Only v0.38 has
// that package, so this test is in a folder that "go mod tidy" does not read.
package correctness

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/testing/correctness"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/upstream"
)

func TestUpstreamModel(t *testing.T) {
	db, err := store.Open(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	s, compact := upstream.WithCompaction(t, db)
	keyOf := func(obj runtime.Object) (string, error) { return storage.NamespaceKeyFunc("/pods/", obj) }
	correctness.RunTestCorrectness(t.Context(), t, s, "", keyOf, compact)
}
