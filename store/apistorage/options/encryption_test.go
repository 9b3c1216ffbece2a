package options_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/apis/example"
	"k8s.io/apiserver/pkg/server/options/encryptionconfig/controller"
	"k8s.io/apiserver/pkg/storage"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/kube/decorator"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/upstream"
)

const (
	secret   = "a-host-to-keep-secret"
	identity = "{identity: {}}"
	finished = "is finished, and the files hold no old version"
	podCount = 300 // more than one batch
)

func TestMain(m *testing.M) {
	controller.EncryptionConfigFileChangePollDuration = 20 * time.Millisecond
	m.Run()
}

func aesKey(name string) string {
	return fmt.Sprintf("{aesgcm: {keys: [{name: %s, secret: %s}]}}", name, base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%-32s", name)))
}

// vault is a directory of Pods, and the EncryptionConfiguration that covers every resource in it.
type vault struct {
	t         *testing.T
	dir, file string
	clock     *testingclock.FakeClock

	*setup
	pods storage.Interface
}

func newVault(t *testing.T) *vault {
	v := &vault{t: t, dir: t.TempDir(), file: filepath.Join(t.TempDir(), "encryption.yaml"), clock: testingclock.NewFakeClock(time.Now())}
	storetest.CleanupDir(t, v.dir)
	return v
}

func (v *vault) setProviders(providers ...string) {
	text := "{apiVersion: apiserver.config.k8s.io/v1, kind: EncryptionConfiguration, resources: [{resources: ['*.*'], providers: [%s]}]}"
	require.NoError(v.t, os.WriteFile(v.file+".new", fmt.Appendf(nil, "---\n"+text, strings.Join(providers, ", ")), 0o600))
	require.NoError(v.t, os.Rename(v.file+".new", v.file))
}

// restart leaves the storage of Pods unopened.
func (v *vault) restart(args ...string) {
	if v.setup != nil {
		require.NoError(v.t, v.Close())
	}
	v.setup = newSetup(v.t, v.dir, append(args, "--encryption-provider-config", v.file)...)
	v.Database.StoreOptions = append(v.Database.StoreOptions, store.WithClock(v.clock))
	v.apply(v.t)
}

func (v *vault) openPods() {
	rest, err := v.config.RESTOptionsGetter.GetRESTOptions(pods, newPod())
	require.NoError(v.t, err)
	var destroy func()
	v.pods, destroy, err = decorator.Call(rest.Decorator, upstream.PodArguments(rest.StorageConfig))
	require.NoError(v.t, err)
	v.t.Cleanup(destroy)
}

func (v *vault) create(name string, ttl uint64) {
	pod := &example.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}, Spec: example.PodSpec{Hostname: secret}}
	require.NoError(v.t, v.pods.Create(v.t.Context(), "/pods/ns/"+name, pod, nil, ttl))
}

// fill leaves one Pod in history alone.
func (v *vault) fill() {
	v.openPods()
	for i := range podCount {
		v.create(fmt.Sprint(i), 0)
	}
	v.create("deleted", 0)
	require.NoError(v.t, v.pods.Delete(v.t.Context(), "/pods/ns/deleted", newPod(), nil, nil, nil, storage.DeleteOptions{}))
}

func (v *vault) list() *example.PodList {
	var list example.PodList
	require.NoError(v.t, v.pods.GetList(v.t.Context(), "/pods", storage.ListOptions{Predicate: storage.Everything, Recursive: true}, &list))
	for _, pod := range list.Items {
		require.Equal(v.t, secret, pod.Spec.Hostname)
	}
	return &list
}

// passTimeUntil steps the clock until the log has had text so many times.
func (v *vault) passTimeUntil(text string, times int, step time.Duration) {
	v.t.Helper()
	logged := assert.Eventually(v.t, func() bool {
		v.clock.Step(step)
		return strings.Count(v.log.String(), text) >= times
	}, patience, pollInterval)
	require.True(v.t, logged, "%s", &v.log)
}

func (v *vault) filesHave(text string) bool {
	entries, err := os.ReadDir(v.dir)
	require.NoError(v.t, err)
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			content, err := os.ReadFile(filepath.Join(v.dir, entry.Name()))
			require.NoError(v.t, err)
			if bytes.Contains(content, []byte(text)) {
				return true
			}
		}
	}
	return false
}

func TestTurningEncryptionOnLeavesNoPlaintext(t *testing.T) {
	v := newVault(t)
	v.setProviders(identity)
	v.restart()
	v.fill()
	v.create("expiring", 365*24*3600)
	deadline := storetest.Inside(v.DB()).Records().Peek("/registry/pods/ns/expiring").Expiry
	notes, err := store.NewCollection(v.DB(), store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"})
	require.NoError(t, err)
	_, err = notes.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a"}, Data: map[string]string{"a": "of-a-collection"}})
	require.NoError(t, err)

	v.setProviders(aesKey("first"), identity)
	v.restart("--encryption-rewrite", "--retention", "24h")
	v.openPods()
	before := v.list().ResourceVersion
	v.passTimeUntil(fmt.Sprint("prefix=/registry/pods/ objects=", podCount+1), 1, time.Second)
	assert.True(t, v.filesHave(secret), "history has it for the retention")
	w, err := v.pods.Watch(t.Context(), "/pods", storage.ListOptions{ResourceVersion: before, Predicate: storage.Everything, Recursive: true})
	require.NoError(t, err)
	assert.Equal(t, watch.Modified, (<-w.ResultChan()).Type, "and so a watcher can resume")
	w.Stop()

	v.passTimeUntil(finished, 1, time.Hour)
	assert.False(t, v.filesHave(secret))
	assert.Len(t, v.list().Items, podCount+1)
	assert.Equal(t, deadline, storetest.Inside(v.DB()).Records().Peek("/registry/pods/ns/expiring").Expiry)
	assert.True(t, v.filesHave("of-a-collection"), "which could not read it otherwise")
	assert.Contains(t, v.log.String(), "stillPlaintext=[/registry/configmaps/]")
	assert.Zero(t, v.DB().Stats().BackgroundFailures, "%s", &v.log)
}

func TestARestartBetweenTheRewriteAndThePurge(t *testing.T) {
	v := newVault(t)
	v.setProviders(aesKey("first"))
	v.restart()
	v.fill()

	v.setProviders(aesKey("second"), aesKey("first"))
	v.restart("--encryption-rewrite", "--retention", "24h") // nobody asks for Pods from here on
	v.passTimeUntil("rewrote objects", 1, time.Second)
	v.restart("--encryption-rewrite", "--retention", "24h")
	assert.True(t, v.filesHave("k8s:enc:aesgcm:v1:first:"))
	v.passTimeUntil(finished, 1, time.Hour)
	assert.False(t, v.filesHave("k8s:enc:aesgcm:v1:first:"))
	assert.NotContains(t, v.log.String(), "rewrote objects")
}

func TestAReloadRotatesToAKeyServiceAndThatToItsNextKey(t *testing.T) {
	v, kms := newVault(t), startKeyService(t, "kms-key-of-monday")
	v.setProviders(aesKey("first"))
	v.restart("--encryption-rewrite", "--encryption-provider-config-automatic-reload")
	running := run(t, v.config, nil)
	v.fill()
	v.passTimeUntil(finished, 1, time.Minute)

	v.setProviders(kms.provider, aesKey("first"))
	v.passTimeUntil(finished, 2, time.Minute)
	assert.False(t, v.filesHave("k8s:enc:aesgcm:"))
	assert.True(t, v.filesHave("k8s:enc:kms:v2:vault:") && v.filesHave("kms-key-of-monday"))
	assert.Contains(t, running.get("/readyz?verbose"), "[+]kms-providers ok")
	assert.NotContains(t, running.get("/livez?verbose"), "kms")
	running.stop()

	kms.keyID.Store(new("kms-key-of-tuesday"))
	v.setProviders(kms.provider)
	v.restart("--encryption-rewrite")
	v.passTimeUntil(finished, 1, time.Minute)
	assert.False(t, v.filesHave("kms-key-of-monday") || v.filesHave(secret))
	v.openPods()
	assert.Len(t, v.list().Items, podCount)
}

func TestEncryptionThatAReloadTurnsOnReachesTheCatalogue(t *testing.T) {
	for _, rewrite := range []bool{false, true} {
		v := newVault(t)
		v.setProviders(identity)
		v.restart(fmt.Sprint("--encryption-rewrite=", rewrite), "--encryption-provider-config-automatic-reload")
		run(t, v.config, nil)
		v.fill()
		isEncrypted := func() bool {
			catalogue, err := storetest.Inside(v.DB()).Catalogue()
			require.NoError(t, err)
			return catalogue["/registry/pods/"].Encrypted
		}
		require.False(t, isEncrypted())

		v.setProviders(aesKey("first"), identity)
		if rewrite {
			v.passTimeUntil("rewrote objects", 1, time.Second)
		}
		for i, began := 0, time.Now(); !v.filesHave("k8s:enc:aesgcm:"); i++ {
			require.Less(t, time.Since(began), patience, "the new configuration was not loaded")
			v.create(fmt.Sprint("after-", i), 0)
		}
		assert.True(t, isEncrypted(), "rewrite: %v", rewrite)
	}
}

func TestALostKeyIsReportedAndTheRewriteIsNotCalledFinished(t *testing.T) {
	v := newVault(t)
	v.setProviders(aesKey("lost"))
	v.restart()
	v.openPods()
	v.create("a-sealed-for-good", 0)
	v.setProviders(aesKey("first"), aesKey("lost"))
	v.restart()
	v.fill()

	v.setProviders(aesKey("second"), aesKey("first"))
	v.restart("--encryption-rewrite")
	v.passTimeUntil(`/registry/pods/ns/a-sealed-for-good`, 5, time.Hour)
	assert.Contains(t, v.log.String(), fmt.Sprint("objects=", podCount))
	assert.NotContains(t, v.log.String(), finished)
}

func TestACompactionSkipsTheWaitForTheRetention(t *testing.T) {
	v := newVault(t)
	v.setProviders(identity)
	v.restart()
	v.fill()

	v.setProviders(aesKey("first"), identity)
	v.restart("--encryption-rewrite", "--retention", "1000h")
	v.openPods()
	v.passTimeUntil("rewrote objects", 1, time.Second)
	v.create("later", 0)
	require.NoError(t, v.DB().Compact(t.Context(), v.list().ResourceVersion))
	v.passTimeUntil(finished, 1, time.Second)
	assert.False(t, v.filesHave(secret))
}
