package fake_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store/fake"
)

func TestASeedKeepsWhatAServerWouldSet(t *testing.T) {
	past := metav1.NewTime(time.Unix(1e9, 0))
	seed := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: "p", UID: "mine", Generation: 4, ResourceVersion: "999",
			CreationTimestamp: past, DeletionTimestamp: &past, Finalizers: []string{"example.com/hold"},
		},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
	untouched := seed.DeepCopy()
	f := start(t, fake.WithObjects(seed))
	assert.Equal(t, untouched, seed)
	assert.Empty(t, f.Requests(fake.Match{}))

	pod := must(f.pods.Get(f.ctx, "p", get))
	seed.Namespace, seed.ResourceVersion, seed.ManagedFields = "default", pod.ResourceVersion, pod.ManagedFields
	assert.Equal(t, seed, pod)

	pod.Finalizers = nil
	must(f.pods.Update(f.ctx, pod, update))
	assert.Empty(t, must(f.pods.List(f.ctx, all)).Items)
}

func TestSeedsComeInAnyOrder(t *testing.T) {
	f := start(t, fake.WithStrictNamespaces(), fake.WithGarbageCollection(), fake.WithYAML(`
apiVersion: v1
kind: ConfigMap
metadata:
  name: owned
  namespace: team
  ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: w}]
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: team}, status: {size: 2}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: team}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {tier: test}}}
`), fake.WithFiles("testdata"))
	f.configMaps, f.widgets = f.client.CoreV1().ConfigMaps("team"), f.dynamic.Resource(widgetResource).Namespace("team")

	assert.Equal(t, "test", must(f.client.CoreV1().Namespaces().Get(f.ctx, "default", get)).Labels["tier"])
	assert.Equal(t, map[string]any{"size": int64(2)}, must(f.widgets.Get(f.ctx, "w", get)).Object["status"])
	assert.Equal(t, []string{"owned"}, f.left())
	require.NoError(t, f.widgets.Delete(f.ctx, "w", remove))
	assert.Empty(t, f.left())
}

func TestSeedTakesListsAndNamesWhatFails(t *testing.T) {
	f := start(t)
	list := &corev1.ConfigMapList{Items: []corev1.ConfigMap{{ObjectMeta: named("a")}, {ObjectMeta: named("b")}, {ObjectMeta: named("a")}}}
	err := f.Seed(list)
	assert.True(t, apierrors.IsAlreadyExists(err))
	assert.ErrorContains(t, err, `object 1: item 3 (ConfigMap "a")`)
	assert.Equal(t, []string{"a", "b"}, f.left())
}

func TestASeedReplacesANamespaceThatNobodyAskedFor(t *testing.T) {
	f := start(t, fake.WithObjects(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "p"}}))
	for _, name := range []string{"default", "team"} {
		seed := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), DeletionTimestamp: new(metav1.Now())}}
		require.NoError(t, f.Seed(seed))
		stored := must(f.client.CoreV1().Namespaces().Get(f.ctx, name, get))
		assert.Equal(t, seed.UID, stored.UID)
		assert.Equal(t, corev1.NamespaceTerminating, stored.Status.Phase)
		assert.True(t, apierrors.IsAlreadyExists(f.Seed(seed)))
	}
}

func TestUnusualSeeds(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte("resources: [widgets.yaml]"), 0o600))
	f := start(t, fake.WithFiles(dir), fake.WithObjects(
		&corev1.List{Items: []runtime.RawExtension{{Raw: []byte(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"raw"}}`)}}},
		&eventsv1.Event{ObjectMeta: named("old"), DeprecatedCount: 3},
		parse("{apiVersion: certificates.k8s.io/v1beta1, kind: ClusterTrustBundle, metadata: {name: 'example.com:signer:a'}}")))
	assert.Equal(t, []string{"raw"}, f.left())
	assert.EqualValues(t, 3, must(f.client.EventsV1().Events("default").Get(f.ctx, "old", get)).DeprecatedCount)
	assert.ErrorContains(t, f.Seed(widget("w", "{}, status: {size: '3'}")), "must be of type integer")
}
