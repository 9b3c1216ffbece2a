package admin

import (
	"fmt"
	"iter"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture is a program that serves its database, and a client of it.
type fixture struct {
	dir        string
	db         *store.DB
	configMaps *store.Collection[*corev1.ConfigMap]
	client     *Client
}

func start(tb testing.TB, dir string, limits limits, options ...store.Option) *fixture {
	tb.Helper()
	f := &fixture{dir: dir, db: must(store.Open(dir, append(options, store.WithLogger(slog.New(slog.DiscardHandler)))...))}
	storetest.Cleanup(tb, f.db)
	require.NoError(tb, serve(f.db, limits, listen))
	f.configMaps = must(store.NewCollection(f.db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"}))
	f.client = must(Dial(tb.Context(), dir))
	return f
}

func configMap(name string, size int) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: name}, Data: map[string]string{"k": strings.Repeat("x", size)}}
}

// fill creates the objects "0", "1" and so on.
func (f *fixture) fill(tb testing.TB, count, size int) {
	tb.Helper()
	const perTransaction = 1000
	for first := 0; first < count; first += perTransaction {
		require.NoError(tb, f.db.Transact(tb.Context(), func(tx *store.Tx) error {
			for i := first; i < min(first+perTransaction, count); i++ {
				must(f.configMaps.In(tx).Create(configMap(fmt.Sprint(i), size)))
			}
			return nil
		}))
	}
}

func (f *fixture) version() string {
	return f.db.Stats().Revision.String()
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
