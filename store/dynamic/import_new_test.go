package dynamic_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

func TestImportNewMakesWhatImportDoes(t *testing.T) {
	ctx, dir := t.Context(), filepath.Join(t.TempDir(), "new")
	text, options := configMap("a", "1")+configMap("b", "1")+configMap("a", "2")+"---\n"+gateway, dynamic.ImportOptions{TTL: time.Hour, KeyPrefix: "/mine"}
	importNew := func(text string) (dynamic.ImportReport, error) {
		return dynamic.ImportNew(ctx, dir, dynamic.Read("f", []byte(text)), options)
	}
	_, err := importNew(text + "---\n{")
	assert.Error(t, err)
	assert.NoDirExists(t, dir)

	opened := open(t)
	assert.Equal(t, must(tryImport(t, opened, text, options)), must(importNew(text)))
	_, err = importNew(text)
	assert.ErrorIs(t, err, fs.ErrExist)

	require.NoError(t, store.Check(ctx, dir))
	made := must(store.Open(dir))
	storetest.Cleanup(t, made)
	assert.Equal(t, must(dynamic.Resources(ctx, opened)), must(dynamic.Resources(ctx, made)))
	var history []string
	for _, change := range must(collect(dynamic.Changes(ctx, made, dynamic.Query{}, "1"))) {
		history = append(history, change.Object.GetResourceVersion()+" "+change.Object.GetKind()+" "+change.Object.GetName())
	}
	assert.Equal(t, []string{"2 ConfigMap b", "3 ConfigMap a", "4 Gateway a"}, history)
}

func ExampleImportNew() {
	dir := must(os.MkdirTemp("", "data"))
	defer func() { _ = os.RemoveAll(dir) }()

	saved := []byte("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	report, err := dynamic.ImportNew(context.Background(), dir, dynamic.Read("saved.yaml", saved), dynamic.ImportOptions{})
	fmt.Println(report.Created, err)
	// Output: 1 <nil>
}
