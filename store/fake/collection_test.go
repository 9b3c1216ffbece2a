package fake_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store/fake"
)

var inForeground = metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}

func TestNothingIsCollectedUnlessAskedFor(t *testing.T) {
	f := start(t)
	f.put("c", f.put("p"))
	require.NoError(t, f.configMaps.Delete(f.ctx, "p", remove))
	assert.Equal(t, []string{"c"}, f.left())
}

func TestAForegroundDeletionWaitsForEachGeneration(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.put("grandchild", f.put("child", f.put("parent")))
		f.patch("grandchild", holdIt)
		require.NoError(t, f.configMaps.Delete(f.ctx, "parent", inForeground))
		assert.Equal(t, []string{"child", "grandchild", "parent"}, f.left())

		w := must(f.configMaps.Watch(f.ctx, metav1.ListOptions{ResourceVersion: must(f.configMaps.List(f.ctx, all)).ResourceVersion}))
		defer w.Stop()
		f.patch("grandchild", letItGo)
		assert.Equal(t, []string{"DELETED grandchild", "DELETED child", "DELETED parent"}, delivered(w))
	}, fake.WithGarbageCollection())
}

func TestACycleOfOwnersIsCollected(t *testing.T) {
	f := start(t, fake.WithGarbageCollection())
	a := f.put("a")
	a.OwnerReferences = append(a.OwnerReferences, referenceTo(f.put("b", a)))
	must(f.configMaps.Update(f.ctx, a, update))
	assert.Equal(t, []string{"a", "b"}, f.left())

	require.NoError(t, f.configMaps.Delete(f.ctx, "a", inForeground))
	assert.Empty(t, f.left())
}

func TestAnOwnerIsKnownByItsUID(t *testing.T) {
	f := start(t, fake.WithGarbageCollection())
	first := f.put("p")
	require.NoError(t, f.configMaps.Delete(f.ctx, "p", remove))
	f.put("p")
	f.put("c", first)
	assert.Equal(t, []string{"p"}, f.left())
}

func TestRacingWritersLeaveNoGarbage(t *testing.T) {
	f := start(t, fake.WithGarbageCollection())
	var writers sync.WaitGroup
	for i := range 50 {
		owner := f.put(fmt.Sprint("owner", i))
		writers.Go(func() { f.put(fmt.Sprint("leaf", i), f.put(fmt.Sprint("child", i), owner)) })
		writers.Go(func() {
			assert.NoError(t, f.configMaps.Delete(f.ctx, owner.Name, []metav1.DeleteOptions{remove, inForeground}[i%2]))
		})
	}
	writers.Wait()
	assert.Empty(t, f.left())
}

func TestAFinalizerHoldsItsNamespace(t *testing.T) {
	f := start(t, fake.WithGarbageCollection())
	namespaces := f.client.CoreV1().Namespaces()
	f.configMaps = f.client.CoreV1().ConfigMaps("team")
	f.patch(f.put("held").Name, holdIt)

	require.NoError(t, namespaces.Delete(f.ctx, "team", remove))
	assert.Equal(t, []string{"held"}, f.left())
	assert.Equal(t, corev1.NamespaceTerminating, must(namespaces.Get(f.ctx, "team", get)).Status.Phase)
	_, err := f.configMaps.Create(f.ctx, &corev1.ConfigMap{ObjectMeta: named("late")}, create)
	assert.True(t, apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause))

	f.patch("held", letItGo)
	assert.Empty(t, f.left())
	assert.Equal(t, []string{"default"}, namesIn(must(namespaces.List(f.ctx, all))))
}

func TestDependentsGoThoughTheirOwnersKindGoesFirst(t *testing.T) {
	f := start(t, fake.WithGarbageCollection(), fake.WithYAML(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, uid: w}}`))
	for i := range 200 {
		owners := []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Widget", Name: "w", UID: "w"}}
		must(f.configMaps.Create(f.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("c", i), OwnerReferences: owners}}, create))
	}
	require.NoError(t, f.dynamic.Resource(definitionResource).Delete(f.ctx, "widgets.example.com", remove))
	assert.Empty(t, f.left())
}

func TestANamespaceCanOrphanAndWaitsForAnEvent(t *testing.T) {
	f := start(t, fake.WithGarbageCollection(), fake.WithYAML(`
{apiVersion: v1, kind: Namespace, metadata: {name: team}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: c, ownerReferences: [{apiVersion: v1, kind: Namespace, name: team}]}}
---
{apiVersion: v1, kind: Event, metadata: {name: e, namespace: team, finalizers: [example.com/hold]}, involvedObject: {namespace: team}}`))
	namespaces := f.client.CoreV1().Namespaces()
	require.NoError(t, namespaces.Delete(f.ctx, "team", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}))
	require.NoError(t, f.WaitIdle(f.ctx))
	must(f.client.CoreV1().Events("team").Patch(f.ctx, "e", types.MergePatchType, []byte(letItGo), metav1.PatchOptions{}))
	assert.Equal(t, []string{"c"}, f.left())
	assert.Equal(t, []string{"default"}, namesIn(must(namespaces.List(f.ctx, all))))
}
