package main

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	storagetesting "k8s.io/apiserver/pkg/storage/testing"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
)

// storageOf returns the storage that an apiserver's registry of a core resource would have.
func storageOf(t *testing.T, db *store.DB, config storagebackend.Config, name string, newObject func() runtime.Object) (_ storage.Interface, destroy func()) {
	t.Helper()
	resource := corev1.Resource(name)
	r := &registry.Store{
		NewFunc: newObject, NewListFunc: newObject, CreateStrategy: namespaced{}, DeleteStrategy: namespaced{},
		DefaultQualifiedResource: resource, SingularQualifiedResource: resource, TableConvertor: rest.NewDefaultTableConvertor(resource),
	}
	options := generic.RESTOptions{StorageConfig: config.ForResource(resource), ResourcePrefix: name, Decorator: apistorage.Decorator(db)}
	require.NoError(t, r.CompleteWithOptions(&generic.StoreOptions{RESTOptions: options}))
	return r.Storage.Storage, r.Destroy
}

type namespaced struct {
	rest.RESTCreateStrategy
}

func (namespaced) NamespaceScoped() bool { return true }

// withServer runs use beside the storage of ConfigMaps that an apiserver with the prefix would have, and returns its log.
func withServer(t *testing.T, dir, prefix string, transformer value.Transformer, use func(*store.DB, storage.Interface)) string {
	t.Helper()
	var log strings.Builder
	db := must(store.Open(dir, store.WithLogger(slog.New(slog.NewTextHandler(&log, nil)))))
	config := storagebackend.Config{Prefix: prefix, Codec: scheme.Codecs.LegacyCodec(corev1.SchemeGroupVersion), Transformer: transformer}
	newConfigMap := func() runtime.Object { return &corev1.ConfigMap{} }
	served, destroy := storageOf(t, db, config, "configmaps", newConfigMap)
	use(db, served)
	destroy()
	assert.Zero(t, db.Stats().BackgroundFailures)
	require.NoError(t, db.Close())
	return log.String()
}

func serves(t *testing.T, served storage.Interface, name string) bool {
	return served.Get(t.Context(), "/configmaps/default/"+name, storage.GetOptions{}, &corev1.ConfigMap{}) == nil
}

func TestAnImportAtAnotherPrefixIsNotSilent(t *testing.T) {
	dir := t.TempDir()
	tryWith(t, configMap("a", "1"), "import", dir, "-").succeeded(t)
	log := withServer(t, dir, "/mine", nil, func(_ *store.DB, served storage.Interface) { assert.False(t, serves(t, served, "a")) })
	assert.Regexp(t, `level=WARN .* opened=/mine/configmaps/ other=/registry/configmaps/`, log)

	r := tryWith(t, logbook(t, "export", dir, "--key-prefix", "/registry"), "import", dir, "-", "--key-prefix", "/mine")
	assert.Contains(t, r.succeeded(t), "Created 1 object")
	withServer(t, dir, "/mine", nil, func(_ *store.DB, served storage.Interface) { assert.True(t, serves(t, served, "a")) })

	for _, line := range []string{"get cm", "stats", "export", "changes", "history cm/a"} {
		assert.Equal(t, 1, strings.Count(try(t, on(dir, line)...).stderr, "1 at /mine/configmaps/ and 1 at /registry/configmaps/"), line)
		assert.Empty(t, try(t, on(dir, line+" --key-prefix /mine")...).stderr, line)
	}
	assert.Contains(t, logbook(t, "stats", dir), "namespaced, at /mine/configmaps/\n")
}

func TestACollectionFindsWhatItsServerServes(t *testing.T) {
	dir, configMaps := t.TempDir(), store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"}
	tryWith(t, configMap("a", "1"), "import", dir, "-", "--key-prefix", "/mine").succeeded(t)
	tryWith(t, configMap("b", "1"), "import", dir, "-").succeeded(t)
	log := withServer(t, dir, "/mine", nil, func(db *store.DB, served storage.Interface) {
		assert.True(t, serves(t, served, "a") && serves(t, served, "b"))
		assert.Len(t, must(must(store.NewCollection(db, configMaps)).List(t.Context(), "", metav1.ListOptions{})).Items, 2)
	})
	assert.Empty(t, log)
	assert.Equal(t, result{stdout: "configmap/a\nconfigmap/b\n"}, try(t, "get", dir, "cm", "-o", "name"))
}

func TestACollectionFindsTheResourceOfAServerWithAPrefix(t *testing.T) {
	log := withServer(t, t.TempDir(), "/mine", nil, func(db *store.DB, served storage.Interface) {
		configMaps := must(store.NewCollection(db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"}))
		must(configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named("default", "a")}))
		assert.True(t, serves(t, served, "a"))
	})
	assert.Empty(t, log)
}

func TestACollectionThatChoseItsPrefixStaysApart(t *testing.T) {
	var log strings.Builder
	build(t, func(db *store.DB) {
		must(store.NewCollection(db, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "pods", KeyPrefix: "/archive/pods/"}))
		assert.Equal(t, "/registry/pods/", must(store.NewCollection(db, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "pods"})).Resource().KeyPrefix)
	}, store.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	assert.Contains(t, log.String(), "opened=/registry/pods/ other=/archive/pods/")
}

func TestStatsShowsHowFarARotationIs(t *testing.T) {
	dir := t.TempDir()
	start := func(key string, names ...string) string {
		var transformer value.Transformer
		if key != "" {
			transformer = storagetesting.NewPrefixTransformer([]byte("k8s:enc:aesgcm:v1:"+key+":"), false)
		}
		withServer(t, dir, "/registry", transformer, func(_ *store.DB, served storage.Interface) {
			for _, name := range names {
				require.NoError(t, served.Create(t.Context(), "/configmaps/prod/"+name, &corev1.ConfigMap{ObjectMeta: named("prod", name)}, nil, 0))
			}
		})
		return logbook(t, "stats", dir)
	}
	assert.NotContains(t, start("", "a"), "PROVIDER")
	assert.Contains(t, start("old"), "namespaced, still plaintext\n")
	assert.Equal(t, "configmap/a\n", logbook(t, "get", dir, "cm", "-A", "-o", "name"))
	start("old", "b", "c")
	start("new", "d")
	assert.Contains(t, start(""), `namespaced, partly plaintext

RESOURCE     OBJECTS   PROVIDER   KEY
configmaps   1         aesgcm     new
configmaps   2         aesgcm     old
configmaps   1         identity   <none>
`)
	assert.Contains(t, logbook(t, "stats", dir, "-o", "jsonl"), `"encryption":[{"provider":"aesgcm","name":"new","objects":1},`)
}
