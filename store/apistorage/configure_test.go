package apistorage_test

import (
	"bytes"
	"crypto/aes"
	"encoding/base64"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apiserver/pkg/apis/example"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/value"
	aestransformer "k8s.io/apiserver/pkg/storage/value/encrypt/aes"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
	"github.com/logbook/logbook/store/internal/kube/decorator"
	"github.com/logbook/logbook/store/internal/testing/upstream"
)

var encryptionKey = bytes.Repeat([]byte{7}, 32)

func encryptingPods(t *testing.T) apistorage.Option {
	path := filepath.Join(t.TempDir(), "encryption.yaml")
	require.NoError(t, os.WriteFile(path, []byte(`
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [`+pods.String()+`]
  providers:
  - aesgcm: {keys: [{name: first, secret: `+base64.StdEncoding.EncodeToString(encryptionKey)+`}]}
`), 0o600))
	return apistorage.WithEncryptionConfig(path)
}

func configure(t *testing.T, db *store.DB, options ...apistorage.Option) *server.Config {
	t.Helper()
	config := server.NewConfig(codecs)
	require.NoError(t, apistorage.Configure(config, db, podCodec, options...))
	return config
}

// podsOf makes the storage of Pods as a registry would, but with the keys that the helpers use.
func podsOf(t *testing.T, config *server.Config) storage.Interface {
	t.Helper()
	options, err := config.RESTOptionsGetter.GetRESTOptions(pods, newPod())
	require.NoError(t, err)
	s, destroy, err := decorator.Call(options.Decorator, upstream.PodArguments(options.StorageConfig))
	require.NoError(t, err)
	t.Cleanup(destroy)
	return s
}

func filesHave(t *testing.T, dir, text string) bool {
	t.Helper()
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(dir, file.Name()))
		require.NoError(t, err)
		if bytes.Contains(content, []byte(text)) {
			return true
		}
	}
	return false
}

func TestEncryptionLeavesNoPlaintextOnDisk(t *testing.T) {
	const secret = "a-host-to-keep-secret"
	for _, encrypted := range []bool{false, true} { // the first shows that the search can find it
		var option apistorage.Option
		if encrypted {
			option = encryptingPods(t)
		}
		dir := t.TempDir()
		db := openDB(t, dir)
		s := podsOf(t, configure(t, db, option))
		for _, name := range []string{"kept", "deleted"} {
			pod := podNamed(name)
			pod.Spec.Hostname = secret
			create(t, s, pod)
		}
		require.NoError(t, s.Delete(t.Context(), "/pods/ns/deleted", &example.Pod{}, nil, nil, nil, storage.DeleteOptions{}))
		assert.Equal(t, !encrypted, filesHave(t, dir, secret), "in the journal")
		require.NoError(t, db.Close())
		assert.Equal(t, !encrypted, filesHave(t, dir, secret), "after a checkpoint")

		s = podsOf(t, configure(t, openDB(t, dir), option))
		assert.Equal(t, secret, list(t, s, from("")).Items[0].Spec.Hostname)
	}
}

func TestCiphertextIsWhatEtcdWouldHold(t *testing.T) {
	db := openDB(t, "")
	create(t, podsOf(t, configure(t, db, encryptingPods(t), apistorage.WithPrefix("/registry/mine"))), podNamed("a"))

	const key = "/registry/mine/pods/ns/a"
	sealed, found := bytes.CutPrefix(storedBytes(t, db, key), []byte("k8s:enc:aesgcm:v1:first:"))
	require.True(t, found)
	block, err := aes.NewCipher(encryptionKey)
	require.NoError(t, err)
	gcm, err := aestransformer.NewGCMTransformer(block)
	require.NoError(t, err)
	plain, _, err := gcm.TransformFromStorage(t.Context(), sealed, value.DefaultContext(key))
	require.NoError(t, err)
	assert.Contains(t, string(plain), `"name":"a"`)
	assert.NotContains(t, string(plain), "resourceVersion")
}

func TestHealthFollowsTheDB(t *testing.T) {
	db := openDB(t, "")
	config := configure(t, db)
	s, request := podsOf(t, config), httptest.NewRequest(http.MethodGet, "/", nil)
	live, ready := config.LivezChecks[len(config.LivezChecks)-1], config.ReadyzChecks[len(config.ReadyzChecks)-1]
	assert.Equal(t, []string{"logbook", "logbook-readiness"}, []string{live.Name(), ready.Name()})
	assert.NoError(t, errors.Join(live.Check(request), ready.Check(request), s.ReadinessCheck()))

	require.NoError(t, db.Close())
	for _, err := range []error{live.Check(request), ready.Check(request), s.ReadinessCheck()} {
		assert.ErrorIs(t, err, store.ErrClosed)
	}
}

func TestEachResourceGetsItsOwnOptions(t *testing.T) {
	config := configure(t, openDB(t, ""))
	first, err := config.RESTOptionsGetter.GetRESTOptions(pods, newPod())
	require.NoError(t, err)
	first.StorageConfig.Codec = nil // as the CRD handler replaces it
	second, err := config.RESTOptionsGetter.GetRESTOptions(pods, newPod())
	require.NoError(t, err)
	assert.NotNil(t, second.StorageConfig.Codec)
	assert.Same(t, config.StorageObjectCountTracker, second.StorageObjectCountTracker)
	assert.Positive(t, second.CountMetricPollPeriod)
}

func TestBadSetUpIsAnError(t *testing.T) {
	db := openDB(t, "")
	assert.ErrorContains(t, apistorage.Configure(nil, db, podCodec), "needs a config")
	assert.ErrorContains(t, apistorage.Configure(server.NewConfig(codecs), &store.DB{}, podCodec), "a DB from Open")
	assert.ErrorContains(t, apistorage.Configure(server.NewConfig(codecs), db, podCodec, apistorage.WithEncryptionConfig("absent.yaml")), "absent.yaml")

	collection, getter := podCollection(t, db), configure(t, db, encryptingPods(t)).RESTOptionsGetter
	assert.ErrorContains(t, apistorage.Complete(&registry.Store{NewFunc: newPod}, getter, collection), "returns a *example.Pod")
	encrypted := &registry.Store{NewFunc: (&examplev1.Pod{}).DeepCopyObject, DefaultQualifiedResource: pods}
	assert.ErrorContains(t, apistorage.Complete(encrypted, getter, collection), "are to be encrypted")
}
