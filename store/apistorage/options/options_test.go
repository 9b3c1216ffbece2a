package options_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/server"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/server/options/encryptionconfig"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
	"github.com/logbook/logbook/store/apistorage/options"
	"github.com/logbook/logbook/store/internal/testing/upstream"
)

func TestReplaceEtcdGivesRegistriesWhatTheyHad(t *testing.T) {
	recommended := genericoptions.NewRecommendedOptions("/registry/mine", upstream.PodCodec)
	recommended.Etcd.StorageConfig.EncodeVersioner, recommended.Etcd.EnableGarbageCollection = examplev1.SchemeGroupVersion, false
	recommended.Etcd.StorageConfig.Transformer = value.NewPrefixTransformers(nil)
	factory := &genericoptions.SimpleStorageFactory{StorageConfig: recommended.Etcd.StorageConfig}
	want, err := (&genericoptions.StorageFactoryRestOptionsFactory{Options: *recommended.Etcd, StorageFactory: factory}).GetRESTOptions(pods, newPod())
	require.NoError(t, err)

	s := &setup{Options: options.ReplaceEtcd(recommended), config: server.NewConfig(codecs)}
	assert.Nil(t, recommended.Etcd)
	s.Database.Directory = t.TempDir()
	got, err := s.apply(t).config.RESTOptionsGetter.GetRESTOptions(pods, newPod())
	require.NoError(t, err)
	assert.Equal(t,
		[]any{want.StorageConfig.Prefix, want.ResourcePrefix, want.StorageConfig.EncodeVersioner, want.EnableGarbageCollection},
		[]any{got.StorageConfig.Prefix, got.ResourcePrefix, got.StorageConfig.EncodeVersioner, got.EnableGarbageCollection})
	assert.Same(t, want.StorageConfig.Codec, got.StorageConfig.Codec)
	assert.Same(t, want.StorageConfig.Transformer, got.StorageConfig.Transformer, "or what was encrypted would be written as plaintext")
}

func TestFlagsThatEtcdOptionsHaveTooAreWrittenAlike(t *testing.T) {
	theirs, ours := pflag.NewFlagSet("", pflag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError)
	recommended := genericoptions.NewRecommendedOptions("/registry", upstream.PodCodec)
	recommended.Etcd.AddFlags(theirs)
	options.ReplaceEtcd(recommended).AddFlags(ours)
	for _, name := range []string{
		"etcd-servers", "etcd-cafile", "etcd-certfile", "etcd-keyfile", "etcd-compaction-interval",
		"encryption-provider-config", "encryption-provider-config-automatic-reload", "enable-garbage-collector",
	} {
		their, our := theirs.Lookup(name), ours.Lookup(name)
		assert.Equal(t, []string{their.Value.Type(), their.DefValue}, []string{our.Value.Type(), our.DefValue}, name)
	}

	// pflag panics on a name that is taken.
	recommended.AddFlags(ours)
	genericoptions.NewServerRunOptions().AddUniversalFlags(ours)
}

func TestMistakesOpenNothing(t *testing.T) {
	dir := t.TempDir() + "/db"
	for want, args := range map[string][]string{
		"pass it as --key-prefix":                            {"--etcd-prefix", "/registry/mine"},
		"two places":                                         {"--etcd-servers", "unused"},
		"reload needs --encryption-provider-config":          {"--encryption-provider-config-automatic-reload"},
		"--encryption-rewrite needs":                         {"--encryption-rewrite"},
		"--encryption-provider-config: error while parsing ": {"--encryption-provider-config", "absent.yaml"},
	} {
		s := newSetup(t, dir, args...)
		assert.ErrorContains(t, s.ApplyTo(s.config), want)
		assert.Nil(t, s.DB())
		assert.NoError(t, s.Close())
	}
	s := newSetup(t, dir, "--encryption-provider-config", "absent.yaml")
	s.config.ResourceTransformers = encryptionconfig.StaticTransformers{}
	assert.ErrorContains(t, s.ApplyTo(s.config), "set only one")
	assert.ErrorContains(t, s.ApplyTo(nil), "need a config")
	assert.ErrorContains(t, options.ReplaceEtcd(nil).ApplyTo(s.config), "need a Database and a Codec")
	assert.ErrorContains(t, errors.Join(new(options.Options).Validate()...), "need a Database and a Codec")
	assert.NoDirExists(t, dir)

	s = newSetup(t, dir).apply(t)
	assert.ErrorContains(t, s.ApplyTo(server.NewConfig(codecs)), "applied already")
}

func TestTheServerHasTheChecksAndTheMetrics(t *testing.T) {
	s := newSetup(t, t.TempDir()).apply(t)
	running := run(t, s.config, nil)
	assert.Contains(t, running.get("/livez?verbose"), "[+]logbook ok")
	assert.Contains(t, running.get("/readyz?verbose"), "[+]logbook-readiness ok")
	metrics := running.get("/metrics")
	assert.Contains(t, metrics, "\nlogbook_revision 1\n")
	assert.Contains(t, metrics, fmt.Sprintf(`apiserver_storage_size_bytes{storage_cluster_id="etcd-0"} %g`, float64(s.DB().Stats().DiskBytes)))
}

// Neither of these handlers looks for the signal of a shutdown, which a watch that is blocked in a write cannot either.
var watches = map[string]http.HandlerFunc{
	"/api/v1/idle": func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	},
	"/api/v1/unread": func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 1<<20))
		}
	},
}

func (s *runningServer) begin(t *testing.T, path string) {
	t.Helper()
	response, err := s.client.Get(s.url + path)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode)
	t.Cleanup(func() { _ = response.Body.Close() })
}

func TestWatchesDoNotHoldUpAServerThatUsesConfigure(t *testing.T) {
	db, err := store.OpenMemory()
	require.NoError(t, err)
	defer db.Close()
	config := server.NewConfig(codecs)
	require.NoError(t, apistorage.Configure(config, db, upstream.PodCodec))
	running := run(t, config, watches)
	for path := range watches {
		running.begin(t, path+"?watch=true")
	}
	running.stop()
}

func TestTheLockIsFreeOnceTheServerHasDrained(t *testing.T) {
	dir := t.TempDir()
	s := newSetup(t, dir).apply(t)
	s.config.LongRunningFunc = func(*http.Request, *request.RequestInfo) bool { return true }
	running := run(t, s.config, watches)
	running.begin(t, "/api/v1/idle") // no watch, so the server waits for it, as for a proxied connection
	go running.stop()

	next, err := store.Open(dir, store.WithLockWait(patience))
	require.NoError(t, err)
	assert.NoError(t, next.Close())
}
