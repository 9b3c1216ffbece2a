package dynamic_test

import (
	"fmt"
	"iter"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

func open(t *testing.T, options ...store.Option) *store.DB {
	t.Helper()
	db, err := store.OpenMemory(options...)
	require.NoError(t, err)
	storetest.Cleanup(t, db)
	return db
}

func collection[T codec.Object](t *testing.T, db *store.DB, r store.Resource[T], objects ...T) *store.Collection[T] {
	t.Helper()
	c, err := store.NewCollection(db, r)
	require.NoError(t, err)
	for _, obj := range objects {
		_, err := c.Create(t.Context(), obj)
		require.NoError(t, err)
	}
	return c
}

// plant stores raw values, by the rest of their keys, as any writer might have.
func plant(t *testing.T, db *store.DB, prefix string, d catalogue.Description, values map[string]string) {
	t.Helper()
	var ops []mvcc.Op
	for key, value := range values {
		ops = append(ops, mvcc.Op{Action: mvcc.Put, Key: prefix + key, Value: []byte(value)})
	}
	require.NoError(t, storetest.Inside(db).CommitBulk(t.Context(), ops, map[string]catalogue.Description{prefix: d}))
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func tryImport(t *testing.T, db *store.DB, text string, options dynamic.ImportOptions) (dynamic.ImportReport, error) {
	return dynamic.Import(t.Context(), db, dynamic.Read("f", []byte(text)), options)
}

func load(t *testing.T, db *store.DB, text string) dynamic.ImportReport {
	t.Helper()
	report, err := tryImport(t, db, text, dynamic.ImportOptions{})
	require.NoError(t, err)
	return report
}

func collect[T any](items iter.Seq2[T, error]) (all []T, err error) {
	for item, err := range items {
		if err != nil {
			return all, err
		}
		all = append(all, item)
	}
	return all, nil
}

func objects(t *testing.T, db *store.DB, q dynamic.Query) []*unstructured.Unstructured {
	t.Helper()
	all, err := collect(dynamic.Objects(t.Context(), db, q))
	require.NoError(t, err)
	return all
}

func names(t *testing.T, db *store.DB, q dynamic.Query) (all []string) {
	t.Helper()
	for _, obj := range objects(t, db, q) {
		all = append(all, obj.GetNamespace()+"/"+obj.GetName())
	}
	return all
}

func describe(t *testing.T, changes iter.Seq2[dynamic.Change, error]) (all []string) {
	t.Helper()
	for change, err := range changes {
		require.NoError(t, err)
		all = append(all, fmt.Sprint(change.Object.GetResourceVersion(), " ", change.Type, " ", change.Object.GetName()))
	}
	return all
}

func configMap(name, value string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q},"data":{"k":%q}}`+"\n", name, value)
}

func watched(eventType, object string) string {
	return fmt.Sprintf(`{"type":%q,"object":%s}`+"\n", eventType, object)
}

const octopusDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: octopi.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: octopi, kind: Octopus, shortNames: [oct]}
  versions: [{name: v1, served: true, storage: true}, {name: v2, served: true, storage: false}]
`

const octopus = `
apiVersion: example.com/v1
kind: Octopus
metadata: {name: a}
spec: {arms: 8, id: 9007199254740993}
`
