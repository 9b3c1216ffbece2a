package dynamic_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

const (
	gateway           = "{apiVersion: example.com/v1, kind: Gateway, metadata: {name: a, namespace: shop}}\n"
	gatewayDefinition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gateways.example.com},
		spec: {group: example.com, scope: Namespaced, names: {plural: gateways, kind: Gateway}, versions: [{name: v1}]}}`
	exportedEvent = `{"metadata":{"name":"web-0.a","namespace":"shop"},"involvedObject":{"kind":"Pod","name":"web-0","namespace":"shop"},"reason":"BackOff"}`
)

func TestFilesThatKubectlReads(t *testing.T) {
	for name, test := range map[string]struct {
		text, resource string
		want           []string
	}{
		"a merge key": {
			"{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [&base {name: a, image: app}, {<<: *base, name: b}]}}",
			"pods", []string{"default/p"},
		},
		"a comment after JSON":           {configMap("a", "1") + "# Source: b.yaml\n---\n" + configMap("b", "1"), "cm", []string{"default/a", "default/b"}},
		"a ClusterRole with a namespace": {"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a, namespace: shop}}", "clusterroles", []string{"/a"}},
		"an APIService with a namespace": {"{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: a, namespace: shop}}", "apiservices", []string{"/a"}},
		"a custom kind with a namespace": {gateway + "---\n" + strings.Replace(gatewayDefinition, "Namespaced", "Cluster", 1), "gateways", []string{"/a"}},
		"a Gateway with no CRD":          {gateway, "/registry/example.com/gateways/", []string{"shop/a"}},
		"a cluster-info dump": {
			configMap("a", "1") + "==== START logs for container c of pod shop/p ====\n{\n==== END logs for container c of pod shop/p ====\n" + configMap("b", "1"),
			"cm", []string{"default/a", "default/b"},
		},
		"an exporter's Event":  {exportedEvent, "events", []string{"shop/web-0.a"}},
		"eventrouter's Event":  {`{"verb":"ADDED","event":` + exportedEvent + "}", "events", []string{"shop/web-0.a"}},
		"a list with no kinds": {`{"metadata":{"resourceVersion":"7"},"items":[` + exportedEvent + "]}", "events", []string{"shop/web-0.a"}},
	} {
		t.Run(name, func(t *testing.T) {
			db := open(t)
			load(t, db, test.text)
			assert.Equal(t, test.want, names(t, db, dynamic.Query{Resources: []string{test.resource}}))
			assert.Zero(t, load(t, db, test.text).Created)
		})
	}
}

func TestRepeatedKeysAreWarnings(t *testing.T) {
	var chart strings.Builder
	for i := range 12 {
		fmt.Fprintf(&chart, "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c%d\n  labels:\n    app: x\n    app: x\n---\n", i)
	}
	report := load(t, open(t), chart.String())
	assert.EqualValues(t, 12, report.Created)
	require.Len(t, report.Warnings, 11)
	assert.Equal(t, `f:9: duplicate field "app": its last value is used`, report.Warnings[1])
	assert.Equal(t, "2 more objects have such warnings", report.Warnings[10])
}

func TestTwoVersionsOfABuiltInKindAreRefused(t *testing.T) {
	autoscaler := func(version, name string) string {
		return fmt.Sprintf("{apiVersion: autoscaling/%s, kind: HorizontalPodAutoscaler, metadata: {name: %s}}\n---\n", version, name)
	}
	db := open(t)
	_, err := tryImport(t, db, autoscaler("v2", "a")+autoscaler("v1", "b"), dynamic.ImportOptions{})
	assert.ErrorContains(t, err, `f:3: HorizontalPodAutoscaler "b": it is of autoscaling/v1, and "a" at f:1 is of autoscaling/v2`)
	assert.Zero(t, db.Stats().Objects)

	assert.Equal(t, dynamic.ImportReport{Created: 1, Superseded: 1}, load(t, db, autoscaler("v1", "a")+autoscaler("v2", "a")))
}

func TestAGenerateNameGivesANewObject(t *testing.T) {
	db := open(t)
	const job = "{apiVersion: batch/v1, kind: Job, metadata: {generateName: run-, uid: u, creationTimestamp: '2026-01-01T00:00:00Z'}}\n---\n"
	assert.Equal(t, dynamic.ImportReport{Created: 2}, load(t, db, job+job))
	assert.Equal(t, dynamic.ImportReport{Created: 1}, load(t, db, job))
	assert.Regexp(t, `^\[(default/run-\w{5} ?){3}]$`, fmt.Sprint(names(t, db, dynamic.Query{})))
}

func TestANamespaceIsNotDroppedOnAGuess(t *testing.T) {
	db := open(t)
	load(t, db, octopus)
	_, err := tryImport(t, db, strings.Replace(octopus, "name: a", "name: a, namespace: b", 1), dynamic.ImportOptions{Replace: true})
	assert.ErrorContains(t, err, "octopuses are cluster-scoped")
}

func customResources(t *testing.T, db *store.DB) (prefixes []string) {
	t.Helper()
	for _, r := range must(dynamic.Resources(t.Context(), db)) {
		if r.Group == "example.com" {
			prefixes = append(prefixes, fmt.Sprint(r.KeyPrefix, " ", r.Objects, " ", r.ClusterScoped))
		}
	}
	return prefixes
}

func TestALaterDefinitionCorrectsAGuess(t *testing.T) {
	t.Run("the plural and the scope", func(t *testing.T) {
		db := open(t)
		must(tryImport(t, db, octopus, dynamic.ImportOptions{TTL: time.Hour}))
		want := objects(t, db, dynamic.Query{})[0]

		report := must(tryImport(t, db, octopusDefinition, dynamic.ImportOptions{Namespace: "sea"}))
		assert.Equal(t, []string{"Octopus was taken to be octopuses.example.com, and cluster-scoped. By its CRD it is now octopi.example.com, and namespaced"}, report.Warnings)
		assert.Equal(t, []string{"/registry/example.com/octopi/ 1 false"}, customResources(t, db))
		assert.Positive(t, must(dynamic.Find(t.Context(), db, "octopus")).TTL)
		got := must(must(dynamic.Open(t.Context(), db, "oct")).Get(t.Context(), "sea", "a"))
		want.SetNamespace("sea")
		want.SetResourceVersion(got.GetResourceVersion())
		assert.Equal(t, want, got)
		assert.Equal(t, dynamic.ImportReport{Unchanged: 1}, load(t, db, octopusDefinition))
	})

	t.Run("the scope alone, beside entries for the objects that move", func(t *testing.T) {
		db := open(t)
		one := func(name, more string) string {
			return fmt.Sprintf(`{"apiVersion":"example.com/v1","kind":"Gateway","metadata":{"name":%q}%s}`, name, more)
		}
		load(t, db, one("same", "")+one("changed", "")+one("deleted", "")+one("absent", ""))
		later := one("same", "") + one("changed", `,"port":1`) + watched("DELETED", one("deleted", "")) + one("new", "") + "\n---\n" + gatewayDefinition
		_, err := tryImport(t, db, later, dynamic.ImportOptions{})
		assert.ErrorContains(t, err, "already stored")
		assert.Equal(t, []string{"/registry/example.com/gateways/ 4 true"}, customResources(t, db))

		report := must(tryImport(t, db, later, dynamic.ImportOptions{Replace: true}))
		assert.Equal(t, dynamic.ImportReport{Created: 2, Replaced: 1, Deleted: 1, Unchanged: 1, Warnings: report.Warnings}, report)
		assert.Equal(t, []string{"/registry/example.com/gateways/ 4 false"}, customResources(t, db))
		assert.Equal(t, []string{"default/absent", "default/changed", "default/new", "default/same"}, names(t, db, dynamic.Query{Resources: []string{"gateways"}}))
		assert.Equal(t, []string{"default/changed"}, names(t, db, dynamic.Query{Resources: []string{"gateways"}, FieldSelector: "port=1"}))
	})

	t.Run("the plural of an earlier release", func(t *testing.T) {
		db := open(t)
		plant(t, db, "/registry/example.com/gatewaies/", catalogue.Description{Group: "example.com", Version: "v1", Resource: "gatewaies", Kind: "Gateway", Namespaced: true},
			map[string]string{"shop/a": `{"apiVersion":"example.com/v1","kind":"Gateway","metadata":{"name":"a","namespace":"shop"}}`})
		load(t, db, gatewayDefinition)
		assert.Equal(t, []string{"/registry/example.com/gateways/ 1 false"}, customResources(t, db))
	})

	t.Run("but drops no namespace", func(t *testing.T) {
		db := open(t)
		load(t, db, gateway)
		report := load(t, db, strings.Replace(gatewayDefinition, "Namespaced", "Cluster", 1))
		assert.Contains(t, strings.Join(report.Warnings, ""), "would lose their namespaces")
		assert.Equal(t, []string{"shop/a"}, names(t, db, dynamic.Query{Resources: []string{"gateways"}}))
	})

	t.Run("and leaves a name that a program chose", func(t *testing.T) {
		db := open(t)
		collection(t, db, store.Resource[*corev1.Pod]{APIVersion: "example.com/v1", Name: "doors", Kind: "Gateway"}, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "a"}})
		load(t, db, gatewayDefinition)
		assert.Equal(t, []string{"/registry/example.com/doors/ 1 false"}, customResources(t, db))
	})
}

func TestReadPath(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		"a.json": {Data: []byte(configMap("a", "1"))}, "b.yaml/b.yml": {Data: []byte(configMap("b", "1"))}, "c.yaml": {Data: []byte(configMap("c", "1"))},
		"blank.yaml": {}, "logs/logs.txt": {Data: []byte("{")},
	}))
	read := func(r dynamic.Reader, path string) (found []string, err error) {
		entries, err := collect(r.ReadPath(filepath.Join(dir, path)))
		for _, entry := range entries {
			found = append(found, filepath.ToSlash(strings.TrimPrefix(entry.Position, dir)))
		}
		return found, err
	}
	assert.Equal(t, []string{"/a.json:1", "/c.yaml:1"}, must(read(dynamic.Reader{}, "")))
	assert.Equal(t, []string{"/a.json:1", "/b.yaml/b.yml:1", "/c.yaml:1"}, must(read(dynamic.Reader{Recursive: true}, "")))
	assert.Equal(t, []string{"/a.json:1"}, must(read(dynamic.Reader{}, "a.json")))
	for path, want := range map[string]string{"logs": "has no file named", "blank.yaml": "blank.yaml is empty", "absent": "absent", "logs/logs.txt": "logs.txt:1: invalid JSON"} {
		_, err := read(dynamic.Reader{}, path)
		assert.ErrorContains(t, err, want)
	}
}

func TestParseKind(t *testing.T) {
	for name, want := range map[string]string{
		"Pod": "/v1, Kind=Pod", "pods.v1": "/v1, Kind=Pod", "event": "/v1, Kind=Event", "deploy": "apps/v1, Kind=Deployment",
		"events.events.k8s.io": "events.k8s.io/v1, Kind=Event", "ing": "networking.k8s.io/v1, Kind=Ingress",
		"hpa": "autoscaling/v2, Kind=HorizontalPodAutoscaler", "hpa.v1.autoscaling": "autoscaling/v1, Kind=HorizontalPodAutoscaler",
		"Widget.v1alpha1.example.com": "example.com/v1alpha1, Kind=Widget", "Service.v1.serving.knative.dev": "serving.knative.dev/v1, Kind=Service",
	} {
		assert.Equal(t, want, must(dynamic.ParseKind(name)).String())
	}
	for _, name := range []string{"", "Widget", "Widget.example.com", "Widget.v1", ".v1.example.com"} {
		_, err := dynamic.ParseKind(name)
		assert.ErrorContains(t, err, "Widget.v1.example.com", name)
	}
}

func ExampleReader() {
	reader := dynamic.Reader{Kind: must(dynamic.ParseKind("deploy"))}
	for entry, err := range reader.Read("saved.jsonl", []byte(`{"metadata":{"name":"web"}}`)) {
		fmt.Println(must(entry, err).Position, entry.Object.GetAPIVersion(), entry.Object.GetKind())
	}
	// Output: saved.jsonl:1 apps/v1 Deployment
}
