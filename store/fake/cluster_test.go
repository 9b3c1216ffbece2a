package fake_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/restmapper"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

func TestManyClustersRunInParallel(t *testing.T) {
	clusters := tier.Pick(10, 100, 300)
	var started, finished sync.WaitGroup
	started.Add(clusters)
	for i := range clusters {
		finished.Go(func() {
			cluster, name := must(fake.Start(withWidgets, fake.WithGarbageCollection())), fmt.Sprint("w", i)
			defer cluster.Close()
			started.Done()
			started.Wait()
			widgets := dynamic.NewForConfigOrDie(cluster.Config()).Resource(widgetResource).Namespace("default")
			must(widgets.Create(t.Context(), widget(name, "{}"), create))
			assert.Equal(t, []string{name}, namesIn(must(widgets.List(t.Context(), all))))
		})
	}
	finished.Wait()
}

func TestEveryBuiltinKindIsStoredAsDiscoverySays(t *testing.T) {
	f := start(t)
	_, lists, err := f.client.Discovery().ServerGroupsAndResources()
	require.NoError(t, err)

	served := sets.New[schema.GroupVersionKind]()
	for _, list := range lists {
		version := must(schema.ParseGroupVersion(list.GroupVersion))
		for _, r := range list.APIResources {
			served.Insert(schema.GroupVersionKind{Group: cmp.Or(r.Group, version.Group), Version: cmp.Or(r.Version, version.Version), Kind: r.Kind})
			if slices.Contains(r.Verbs, "watch") && r.Name != "events" && r.Name != "customresourcedefinitions" {
				t.Run(list.GroupVersion+"/"+r.Name, func(t *testing.T) { storeOne(t, f, version, r) })
			}
		}
	}
	for kind := range clientscheme.Scheme.AllKnownTypes() {
		if _, hasName := must(clientscheme.Scheme.New(kind)).(metav1.Object); hasName && kind.Kind != "APIGroupDiscovery" &&
			clientscheme.Scheme.Recognizes(kind.GroupVersion().WithKind(kind.Kind+"List")) {
			assert.True(t, served.Has(kind), "%v is not served", kind)
		}
	}
}

func storeOne(t *testing.T, f *fixture, version schema.GroupVersion, r metav1.APIResource) {
	client := f.dynamic.Resource(version.WithResource(r.Name)).Namespace(map[bool]string{true: "default"}[r.Namespaced])
	name := cmp.Or(map[string]string{"ipaddresses": "10.0.0.1"}[r.Name], "one")
	obj := parse(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}}", version, r.Kind, name))

	created, err := client.Apply(f.ctx, name, obj, metav1.ApplyOptions{FieldManager: "test"})
	require.NoError(t, err)
	unchanged, err := client.Update(f.ctx, created, update)
	require.NoError(t, err)
	assert.Equal(t, created, unchanged)
	assert.Contains(t, namesIn(must(client.List(f.ctx, all))), name)
	assert.NoError(t, client.Delete(f.ctx, name, remove))
}

func TestEachSortOfClientSeesTheOneStore(t *testing.T) {
	f := start(t, withWidgets)
	created := must(f.widgets.Create(f.ctx, widget("w", "{}"), create))
	stored := f.put("c")

	configMaps := corev1.SchemeGroupVersion.WithResource("configmaps")
	assert.Equal(t, stored.UID, must(f.dynamic.Resource(configMaps).Namespace("default").Get(f.ctx, "c", get)).GetUID())
	for resource, uid := range map[schema.GroupVersionResource]types.UID{configMaps: stored.UID, widgetResource: created.GetUID()} {
		partial := metadata.NewForConfigOrDie(f.Config()).Resource(resource)
		assert.Equal(t, uid, must(partial.List(f.ctx, all)).Items[0].UID)
		w := must(partial.Watch(f.ctx, all))
		assert.Equal(t, uid, (<-w.ResultChan()).Object.(*metav1.PartialObjectMetadata).UID)
		w.Stop()
	}

	mapper := restmapper.NewDiscoveryRESTMapper(must(restmapper.GetAPIGroupResources(f.client.Discovery())))
	assert.Equal(t, widgetResource, must(mapper.RESTMapping(created.GroupVersionKind().GroupKind())).Resource)
	assert.Equal(t, appsv1.SchemeGroupVersion.WithKind("Deployment"), must(mapper.KindFor(schema.GroupVersionResource{Resource: "deployments"})))
	assert.Regexp(t, `^v1\.3[78]\.0$`, must(f.client.Discovery().ServerVersion()).GitVersion)
}

func TestAnUnreadWatchLosesNothing(t *testing.T) {
	f := start(t)
	w := must(f.configMaps.Watch(f.ctx, all))
	defer w.Stop()
	events := tier.Pick(300, 1000, 10_000)
	for i := range events {
		f.put(fmt.Sprint("c", i))
	}
	for i := range events {
		require.Equal(t, fmt.Sprint("c", i), (<-w.ResultChan()).Object.(*corev1.ConfigMap).Name)
	}
}

func TestNamespacesAreMadeOnFirstUseUnlessStrict(t *testing.T) {
	obj := &corev1.ConfigMap{ObjectMeta: named("c")}
	lax := start(t).client.CoreV1()
	must(lax.ConfigMaps("dry").Create(t.Context(), obj, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))
	must(lax.ConfigMaps("team").Create(t.Context(), obj, create))
	assert.Equal(t, []string{"default", "team"}, namesIn(must(lax.Namespaces().List(t.Context(), all))))

	strict := start(t, fake.WithStrictNamespaces()).client.CoreV1()
	assert.EqualError(t, failure(strict.ConfigMaps("team").Create(t.Context(), obj, create)), `namespaces "team" not found`)
}

func TestTimesAndUIDsAreRepeatable(t *testing.T) {
	noon := time.Date(2001, 2, 3, 12, 0, 0, 0, time.UTC)
	run := func() *corev1.ConfigMap {
		clock := clocktesting.NewFakeClock(noon)
		f := start(t, fake.WithClock(clock), fake.WithRandomSeed(1))
		name := must(f.configMaps.Create(f.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "c-"}}, create)).Name
		clock.Step(time.Minute)
		held := f.patch(name, holdIt)
		clock.Step(time.Minute)
		assert.Equal(t, held, f.patch(name, holdIt), "the time alone is no change")
		require.NoError(t, f.configMaps.Delete(f.ctx, name, remove))
		return must(f.configMaps.Get(f.ctx, name, get))
	}
	obj := run()
	assert.Equal(t, obj, run())
	assert.Equal(t, noon, obj.CreationTimestamp.UTC())
	assert.Equal(t, noon.Add(time.Minute), obj.ManagedFields[0].Time.UTC())
	assert.Equal(t, noon.Add(2*time.Minute), obj.DeletionTimestamp.UTC())
}

func TestCloseEndsWatchesAndRefusesRequests(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		w := must(f.configMaps.Watch(f.ctx, all))
		require.NoError(t, f.Close())
		assert.Equal(t, []string{"closed"}, delivered(w))
		assert.ErrorIs(t, failure(f.configMaps.List(f.ctx, all)), store.ErrClosed)
		assert.ErrorIs(t, f.Seed(&corev1.Pod{ObjectMeta: named("p")}), store.ErrClosed)
		assert.ErrorIs(t, f.WaitIdle(f.ctx), store.ErrClosed)
	})
}

func TestNoFailureMovesABubblesClock(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		began := time.Now()
		for i := range 3 {
			assert.Error(t, failure(f.configMaps.Create(f.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "c", ResourceVersion: "5"}}, create)))
			assert.Error(t, failure(f.configMaps.Watch(f.ctx, metav1.ListOptions{ResourceVersion: "x"})))
			assert.Error(t, failure(f.configMaps.List(f.ctx, metav1.ListOptions{LabelSelector: "a in"})))
			f.put(fmt.Sprint("c", i))
			for _, kind := range []types.PatchType{types.JSONPatchType, types.MergePatchType, types.StrategicMergePatchType, types.ApplyPatchType, "text/plain"} {
				for _, body := range []string{"{", "[]", `{"data":1}`, `{"$patch":"x"}`, `[{"op":"x"}]`, `{"apiVersion":"v1","kind":"ConfigMap","size":1}`} {
					_, _ = f.configMaps.Patch(f.ctx, "c0", kind, []byte(body), metav1.PatchOptions{FieldManager: "test"})
				}
			}
			busy := must(f.configMaps.Watch(f.ctx, all))
			synctest.Wait()
			busy.Stop()
		}
		synctest.Wait()
		assert.Zero(t, time.Since(began))
	})
}

func TestAdmission(t *testing.T) {
	f := start(t, withWidgets,
		fake.WithAdmission(func(pod, old *corev1.Pod) error {
			pod.Spec.RestartPolicy = cmp.Or(pod.Spec.RestartPolicy, corev1.RestartPolicyAlways)
			if old != nil && pod.Spec.Hostname != old.Spec.Hostname {
				return apierrors.NewBadRequest("the hostname is fixed")
			}
			return nil
		}),
		fake.WithAdmission(func(obj, _ *unstructured.Unstructured) error {
			if obj.GetName() == "banned" {
				return errors.New("not that name")
			}
			return nil
		}))

	pod := must(f.pods.Create(f.ctx, &corev1.Pod{ObjectMeta: named("p")}, create))
	assert.Equal(t, corev1.RestartPolicyAlways, pod.Spec.RestartPolicy)
	pod.Spec.Hostname = "other"
	assert.Equal(t, 400, codeOf(failure(f.pods.Update(f.ctx, pod, update))))
	assert.Equal(t, 400, codeOf(failure(f.pods.Patch(f.ctx, "p", types.MergePatchType, []byte(`{"spec":{"hostname":"x"}}`), metav1.PatchOptions{}))))

	_, err := f.widgets.Create(f.ctx, widget("banned", "{}"), create)
	assert.True(t, apierrors.IsForbidden(err))
	assert.ErrorContains(t, err, "not that name")
}

func TestBadOptionsAreNamed(t *testing.T) {
	for message, option := range map[string]fake.Option{
		"WithScheme needs a scheme":               fake.WithScheme(nil),
		"WithClock needs a clock":                 fake.WithClock(nil),
		"WithAdmission: it needs a function":      fake.WithAdmission[*corev1.Pod](nil),
		"WithClusterScoped: the kind of a":        fake.WithClusterScoped(&Gadget{}),
		"object 1: the object is a nil *v1.Pod":   fake.WithObjects((*corev1.Pod)(nil)),
		"pass its scheme to WithScheme":           fake.WithObjects(&Gadget{ObjectMeta: named("g")}),
		"seed its CRD":                            fake.WithObjects(widget("w", "{}")),
		"missing.yaml":                            fake.WithFiles("missing.yaml"),
		"has no file named":                       fake.WithFiles(t.TempDir()),
		`unknown field "dta"`:                     fake.WithYAML("{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, dta: {}}"),
		`(ConfigMap "Not_Valid"): ConfigMap "Not`: fake.WithObjects(&corev1.ConfigMap{ObjectMeta: named("Not_Valid")}),
	} {
		assert.ErrorContains(t, failure(fake.Start(option)), message)
	}
}
