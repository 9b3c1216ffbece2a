package dynamic_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/series"
)

const v1Event = `
apiVersion: events.k8s.io/v1
kind: Event
metadata: {name: new, namespace: prod, uid: u1, resourceVersion: "4711", creationTimestamp: "2026-03-02T09:00:00Z"}
eventTime: "2026-03-02T09:00:00.000001Z"
regarding: {kind: Pod, name: web}
note: hello
`

func TestImportedObjectsAreWhereTheirReadersLook(t *testing.T) {
	db := open(t)
	report := load(t, db, saved+"---"+v1Event+"---\n{apiVersion: v1, kind: Event, metadata: {name: old}, message: hi}")
	assert.Equal(t, dynamic.ImportReport{Created: 4}, report)

	web := must(collection(t, db, store.Resource[*appsv1.Deployment]{APIVersion: "apps/v1", Name: "deployments"}).Get(t.Context(), "prod", "web"))
	assert.Equal(t, new(int32(2)), web.Spec.Replicas)
	assert.NotEmpty(t, web.UID)
	assert.NotZero(t, web.CreationTimestamp)
	must(collection(t, db, store.Resource[*unstructured.Unstructured]{APIVersion: "v1", Name: "namespaces", Kind: "Namespace", ClusterScoped: true}).Get(t.Context(), "", "prod"))

	events := must(series.New(db, series.Config{}))
	event := must(events.Core().Get(t.Context(), "prod", "new"))
	assert.Equal(t, []string{"hello", "web", "u1", "4", "2026-03-02"},
		[]string{event.Message, event.InvolvedObject.Name, string(event.UID), event.ResourceVersion, event.CreationTimestamp.UTC().Format(time.DateOnly)})
	assert.Equal(t, "hi", must(events.V1().Get(t.Context(), "default", "old")).Note)
}

func TestImportFollowsTheCatalogue(t *testing.T) {
	db := open(t)
	configMaps := collection(t, db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps", KeyPrefix: "/elsewhere/"})
	events := collection(t, db, store.Resource[*eventsv1.Event]{APIVersion: "events.k8s.io/v1", Name: "events"})
	load(t, db, configMap("a", "1")+"---"+v1Event)
	assert.Equal(t, "1", must(configMaps.Get(t.Context(), "default", "a")).Data["k"])
	assert.Equal(t, "hello", must(events.Get(t.Context(), "prod", "new")).Note)
}

func TestPluralAndScope(t *testing.T) {
	for text, want := range map[string]string{
		octopus + "---" + octopusDefinition: "octopi.example.com false []",
		octopus:                             "octopuses.example.com true [Octopus is neither built in nor defined by a CRD, so it is taken to be octopuses.example.com, and cluster-scoped]",
		strings.Replace(octopus, "name: a", "name: a, namespace: b", 1): "octopuses.example.com false [Octopus is neither built in nor defined by a CRD, so it is taken to be octopuses.example.com, and namespaced]",
	} {
		db := open(t)
		report := load(t, db, text)
		r := must(dynamic.Find(t.Context(), db, "octopus"))
		assert.Equal(t, want, fmt.Sprint(r, r.ClusterScoped, report.Warnings))
	}
}

func TestADefinitionAllowsItsVersions(t *testing.T) {
	db := open(t)
	load(t, db, octopusDefinition+"---"+octopus)
	load(t, db, strings.NewReplacer("/v1", "/v2", "name: a", "name: b").Replace(octopus))
	_, err := tryImport(t, db, strings.NewReplacer("/v1", "/v3", "name: a", "name: c").Replace(octopus), dynamic.ImportOptions{})
	assert.ErrorContains(t, err, "it is of version v3, and the database keeps octopi.example.com as v1")
}

func TestUnknownFieldsAreKept(t *testing.T) {
	db := open(t)
	report := load(t, db, "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {warp: 9}}\n---\n{apiVersion: v1, kind: Pod, metadata: {name: b}, warp: 1}")
	require.Len(t, report.Warnings, 1)
	assert.Contains(t, report.Warnings[0], `f:1: Pod "a" has the unknown field "spec.warp"`)
	assert.Equal(t, []string{"default/a"}, names(t, db, dynamic.Query{FieldSelector: "spec.warp=9"}))
}

func TestWatchStreams(t *testing.T) {
	stream := watched("ADDED", configMap("a", "1")) + watched("ADDED", configMap("b", "1")) +
		watched("MODIFIED", configMap("a", "2")) + watched("DELETED", configMap("b", "1"))

	db := open(t)
	assert.Equal(t, dynamic.ImportReport{Created: 1, Superseded: 2, Gone: 1}, load(t, db, stream))
	assert.Equal(t, []string{"default/a"}, names(t, db, dynamic.Query{}))
	assert.Equal(t, []string{"default/a"}, names(t, db, dynamic.Query{FieldSelector: "data.k=2"}))

	assert.Equal(t, dynamic.ImportReport{Created: 1, Unchanged: 1, Superseded: 2}, must(tryImport(t, db, stream, dynamic.ImportOptions{KeepDeleted: true})))
	_, err := tryImport(t, db, stream, dynamic.ImportOptions{})
	assert.True(t, apierrors.IsConflict(err), err)
	assert.Equal(t, dynamic.ImportReport{Deleted: 1, Unchanged: 1, Superseded: 2}, must(tryImport(t, db, stream, dynamic.ImportOptions{Replace: true})))
	assert.Equal(t, []string{"default/a"}, names(t, db, dynamic.Query{}))
}

func TestExistingObjects(t *testing.T) {
	db := open(t)
	configMaps := collection(t, db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"},
		&corev1.ConfigMap{ObjectMeta: named("default", "a"), Data: map[string]string{"k": "1"}})
	before := must(configMaps.Get(t.Context(), "default", "a"))
	assert.Equal(t, dynamic.ImportReport{Unchanged: 1}, load(t, db, configMap("a", "1")))

	_, err := tryImport(t, db, configMap("a", "2"), dynamic.ImportOptions{})
	assert.True(t, apierrors.IsConflict(err), err)
	assert.Equal(t, before, must(configMaps.Get(t.Context(), "default", "a")))

	assert.Equal(t, dynamic.ImportReport{Replaced: 1}, must(tryImport(t, db, configMap("a", "2"), dynamic.ImportOptions{Replace: true, TTL: time.Hour})))
	after := must(configMaps.Get(t.Context(), "default", "a"))
	assert.Equal(t, "2", after.Data["k"])
	assert.Equal(t, before.UID, after.UID)
	assert.Equal(t, time.Hour, must(dynamic.Find(t.Context(), db, "cm")).TTL)
}

func TestABadDocumentImportsNothing(t *testing.T) {
	for text, want := range map[string]string{
		`{"kind":`: "f:3: invalid JSON",
		"{apiVersion: v1, kind: Pod, metadata: {}}":                                `f:3: Pod "": it has no metadata.name`,
		"{apiVersion: v1, kind: Pod, metadata: {name: a/b}}":                       `f:3: Pod "a/b": Pod "a/b" is invalid`,
		"{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: Prod}}":        "metadata.namespace",
		"{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {priority: high}}": "spec.priority",
		"{apiVersion: a.b/v1, kind: A, metadata: {name: a, labels: {version: 1}}}": "metadata.labels",
		"{apiVersion: a.b/v1, kind: A, metadata: 1}":                               "metadata",
		"{apiVersion: a.b/v1, kind: A/B, metadata: {name: a}}":                     "must be a DNS label",
		"{apiVersion: ../v1, kind: A, metadata: {name: a}}":                        "a DNS subdomain",
		"{apiVersion: v1, kind: Configmap, metadata: {name: a}}":                   `configmaps are of kind "ConfigMap"`,
		"{apiVersion: v1, kind: event, metadata: {name: a}}":                       `events are of kind "Event"`,
		"{apiVersion: V1, kind: Event, metadata: {name: a}}":                       `its apiVersion is "V1"`,
		"{apiVersion: configmaps/v1, kind: A, metadata: {name: a}}":                "overlap",
		"{apiVersion: apps/v1beta1, kind: Deployment, metadata: {name: a}}":        "the database keeps deployments.apps as v1",
		v1Event + "warp: 9": `would lose its unknown field "warp"`,
		strings.Replace(octopusDefinition, "Namespaced", "namespace", 1): "spec.scope",
		configMap("large", strings.Repeat("x", 2000)):                    "the limit for one object",
	} {
		db := open(t, store.WithObjectLimit(1000))
		load(t, db, saved)
		before := must(dynamic.Resources(t.Context(), db))
		report, err := tryImport(t, db, configMap("good", "1")+"---\n"+text, dynamic.ImportOptions{})
		assert.ErrorContains(t, err, want, text)
		assert.Zero(t, report)
		assert.Equal(t, before, must(dynamic.Resources(t.Context(), db)), text)
	}
}

func TestALargeImportIsOneTransaction(t *testing.T) {
	const count = 5000 // more than an ordinary transaction takes
	var text strings.Builder
	for i := range count {
		text.WriteString(configMap(fmt.Sprint("c", i), "1"))
	}
	db := open(t)
	assert.Equal(t, dynamic.ImportReport{Created: count}, load(t, db, text.String()))
	assert.Equal(t, int64(1), db.Stats().Transactions)
}

func TestAnImportThatIsCutShortOrOvertakenWritesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	db := open(t)
	importThen := func(after func()) error {
		_, err := dynamic.Import(ctx, db, func(yield func(dynamic.Entry, error) bool) {
			dynamic.Read("f", []byte(configMap("a", "1")))(yield)
			after()
		}, dynamic.ImportOptions{})
		return err
	}
	err := importThen(func() {
		collection(t, db, store.Resource[*corev1.Node]{APIVersion: "v1", Name: "configmaps", ClusterScoped: true})
	})
	assert.True(t, apierrors.IsConflict(err), err)
	assert.Zero(t, db.Stats().Objects)

	db = open(t)
	assert.ErrorIs(t, importThen(cancel), context.Canceled)
	assert.Zero(t, db.Stats().Objects)
}

func TestEntriesMadeByHand(t *testing.T) {
	db := open(t)
	importOne := func(obj *unstructured.Unstructured) error {
		_, err := dynamic.Import(t.Context(), db, func(yield func(dynamic.Entry, error) bool) { yield(dynamic.Entry{Object: obj}, nil) }, dynamic.ImportOptions{})
		return err
	}
	assert.ErrorContains(t, importOne(nil), "entry 1: the object needs an apiVersion")
	_, err := dynamic.Import(t.Context(), db, nil, dynamic.ImportOptions{})
	assert.ErrorContains(t, err, "needs entries")

	metadata := map[string]any{"name": "a", "resourceVersion": "7"}
	require.NoError(t, importOne(&unstructured.Unstructured{Object: map[string]any{"apiVersion": "a.b/v1", "kind": "A", "metadata": metadata, "sizes": []int{1}}}))
	assert.Equal(t, map[string]any{"name": "a", "resourceVersion": "7"}, metadata)
}

func TestExportAndImportAgain(t *testing.T) {
	source, target := open(t), open(t)
	collection(t, source, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "pods"},
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", Name: "web", Annotations: map[string]string{"a": "<\x1b\u202e>"}}})
	load(t, source, octopus+"---"+octopusDefinition+"---"+saved+"---"+v1Event)

	var exported strings.Builder
	require.NoError(t, dynamic.Export(t.Context(), source, &exported, dynamic.Query{}))
	assert.Contains(t, exported.String(), "9007199254740993")
	assert.Equal(t, dynamic.ImportReport{Created: 6}, load(t, target, exported.String()))
	assert.Equal(t, dynamic.ImportReport{Unchanged: 6}, load(t, source, exported.String()))

	want, got := objects(t, source, dynamic.Query{}), objects(t, target, dynamic.Query{})
	for _, obj := range append(want, got...) {
		obj.SetResourceVersion("")
	}
	assert.Equal(t, want, got)
	assert.Equal(t, []string{"CustomResourceDefinition", "Namespace"}, []string{got[0].GetKind(), got[1].GetKind()})
}

func FuzzImport(f *testing.F) {
	for _, seed := range []string{saved, v1Event, octopus + "---" + octopusDefinition, watched("DELETED", configMap("a", "1")), exportedEvent, gatewayDefinition} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		db := open(t)
		load(t, db, strings.Replace(gateway, ", namespace: shop", "", 1)) // a guess, for a CRD to correct

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		report, _ := tryImport(t, db, text, dynamic.ImportOptions{})
		runtime.ReadMemStats(&after)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(512<<20+8<<10*len(text)))
		assert.Len(t, objects(t, db, dynamic.Query{}), 1+int(report.Created))
	})
}
