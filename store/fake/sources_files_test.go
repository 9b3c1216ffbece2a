package fake_test

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store/fake"
)

const overlayDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: overlays.kustomize.example.com
  labels: {copy: first}
spec:
  group: kustomize.example.com
  scope: Namespaced
  names: {plural: overlays, kind: Overlay}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir, content := t.TempDir(), fstest.MapFS{}
	for name, text := range files {
		content[name] = &fstest.MapFile{Data: []byte(text)}
	}
	require.NoError(t, os.CopyFS(dir, content))
	return dir
}

// seededDefinitions returns the label "copy" of each CRD.
func seededDefinitions(t *testing.T, paths ...string) (copies []string) {
	t.Helper()
	f := start(t, fake.WithFiles(paths...))
	crds := f.dynamic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	for _, crd := range must(crds.List(f.ctx, all)).Items {
		copies = append(copies, crd.GetLabels()["copy"])
	}
	return copies
}

func TestWithFilesLoadsWhatEnvtestDoes(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"a name like kustomize's": {
			"kustomize.example.com_overlays.yaml": overlayDefinition,
			"kustomization.yaml":                  "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}", "kustomizeconfig.yaml": "nameReference: []",
		},
		"other documents": {
			"crd.yaml": "replicas: 1\n---" + overlayDefinition, "blank.yaml": "", "README.md": "{",
			"monitor.yaml": "{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: a}}",
			"patch.yaml":   "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: overlays.kustomize.example.com}}",
		},
		"an unknown field":      {"crd.yaml": overlayDefinition + "  warp: 9\n"},
		"a number for a string": {"crd.yaml": strings.Replace(overlayDefinition, "{copy:", "{version: 1, copy:", 1)},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, []string{"first"}, seededDefinitions(t, folder(t, files))) })
	}
}

func TestTheLastCopyOfADefinitionWins(t *testing.T) {
	first := folder(t, map[string]string{"crd.yaml": overlayDefinition})
	second := folder(t, map[string]string{"crd.yaml": strings.Replace(overlayDefinition, "first", "second", 1)})
	assert.Equal(t, []string{"second"}, seededDefinitions(t, first, second))
}

func TestWithFilesLoadsAnAPIService(t *testing.T) {
	const service = "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.example.com, namespace: shop}, spec: {group: example.com}}"
	assert.Equal(t, []string{"first"}, seededDefinitions(t, folder(t, map[string]string{"crd.yaml": overlayDefinition, "service.yaml": service})))

	f := start(t, fake.WithFiles(folder(t, map[string]string{"service.yaml": service})))
	services := f.dynamic.Resource(schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"})
	assert.Equal(t, map[string]any{"group": "example.com"}, must(services.Get(f.ctx, "v1.example.com", get)).Object["spec"])
}

func TestAFolderWithNoDefinitionsIsReadStrictly(t *testing.T) {
	for text, want := range map[string]string{
		"replicas: 1": "a.yaml:1: the object needs an apiVersion",
		"{apiVersion: v1, kind: Configmap, metadata: {name: a}}": "v1 has no such kind",
	} {
		_, err := fake.Start(fake.WithFiles(folder(t, map[string]string{"a.yaml": text})))
		assert.ErrorContains(t, err, want)
	}
	f := start(t, fake.WithFiles(folder(t, map[string]string{
		"a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}",
	})))
	assert.Equal(t, []string{"a"}, f.left())
}

func TestTheLastStateInAWatchStreamIsSeeded(t *testing.T) {
	f := start(t, fake.WithYAML(`
{"apiVersion":"v1","kind":"Event","metadata":{"name":"a"},"count":1}
{"apiVersion":"v1","kind":"Event","metadata":{"name":"gone"}}
{"verb":"UPDATED","event":{"metadata":{"name":"a","namespace":"default"},"involvedObject":{},"count":2}}
{"type":"DELETED","object":{"apiVersion":"v1","kind":"Event","metadata":{"name":"gone"}}}
{"apiVersion":"v1","kind":"ConfigMap","metadata":{"generateName":"c-"}}
{"apiVersion":"v1","kind":"ConfigMap","metadata":{"generateName":"c-"}}
`))
	events := must(f.client.CoreV1().Events("default").List(f.ctx, all)).Items
	require.Len(t, events, 1)
	assert.EqualValues(t, 2, events[0].Count)
	assert.Len(t, f.left(), 2)
}
