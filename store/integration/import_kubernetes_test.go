//go:build kubernetes

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicclient "k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// TestImportReadsAsKubernetesDoes gives one folder of generated files to "kubectl
// create -R -f", to the import and to the fake, and compares what they store.
func TestImportReadsAsKubernetesDoes(t *testing.T) {
	config := startKubeAPIServer(t)
	kubectl := kubectlFor(t, config)
	definition := filepath.Join(t.TempDir(), "crd.yaml")
	require.NoError(t, os.WriteFile(definition, []byte(sampleDefinition), 0o600))
	kubectl("create", "-f", definition)
	kubectl("wait", "--for=condition=Established", "-f", definition)

	folder := t.TempDir()
	g := &fileGenerator{Rand: rand.New(rand.NewPCG(tier.Seed(t), 0))}
	subfolders := g.writeFiles(t, folder)
	kubectl("create", "-R", "-f", folder)
	want := servedSamples(t, config)
	require.Len(t, want, g.objects)

	db := importPaths(t, definition, folder)
	assert.Equal(t, want, storedSamples(t, db), "the import")
	assert.Equal(t, want, servedSamples(t, fake.New(t, fake.WithFiles(definition), fake.WithFiles(subfolders...)).Config()), "the fake")

	t.Run("what kubectl prints", func(t *testing.T) {
		for _, format := range []string{"json", "yaml"} {
			saved := saveOutput(t, kubectl("get", "samples,configmaps,clusterroles", "-A", "-o", format))
			assert.Equal(t, want, storedSamples(t, importPaths(t, saved)), format)
		}
	})

	t.Run("a cluster-info dump", func(t *testing.T) {
		kubectl("run", "web", "--image=web")
		for _, format := range []string{"json", "yaml"} {
			dump := kubectl("cluster-info", "dump", "-o", format)
			require.Contains(t, string(dump), "==== START logs for container web")
			db := importPaths(t, saveOutput(t, dump))
			assert.EqualValues(t, 1, must(dynamic.Find(t.Context(), db, "pods")).Objects, format)
		}
	})
}

func kubectlFor(t *testing.T, config *rest.Config) func(args ...string) []byte {
	home := t.TempDir()
	return func(args ...string) []byte {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), "kubectl",
			append([]string{"--server", config.Host, "--token", config.BearerToken, "--certificate-authority", config.CAFile}, args...)...)
		cmd.Env, cmd.Stderr = []string{"HOME=" + home}, &stderr
		stdout, err := cmd.Output()
		require.NoError(t, err, "kubectl %v: %s", args, &stderr)
		return stdout
	}
}

func saveOutput(t *testing.T, content []byte) (path string) {
	path = filepath.Join(t.TempDir(), "saved")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func importPaths(t *testing.T, paths ...string) *store.DB {
	db := must(store.OpenMemory())
	storetest.Cleanup(t, db)
	for _, path := range paths {
		_, err := dynamic.Import(t.Context(), db, dynamic.Reader{Recursive: true}.ReadPath(path), dynamic.ImportOptions{})
		require.NoError(t, err)
	}
	return db
}

const (
	generatedLabel = "generated"

	// A Sample keeps any spec, so that the server shows just what kubectl has read.
	sampleDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: samples.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: samples, kind: Sample}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`
)

// samples holds the JSON of the generated objects, less what a server sets.
type samples map[string]string

func (s samples) add(obj *unstructured.Unstructured) {
	name := fmt.Sprint(obj.GetKind(), " ", obj.GetNamespace(), "/", obj.GetName())
	if obj.GetGenerateName() != "" {
		name = obj.GetGenerateName()
	}
	s[name] = string(must(json.Marshal([]any{obj.GetAPIVersion(), obj.GetLabels(), obj.Object["spec"], obj.Object["data"]})))
}

func servedSamples(t *testing.T, config *rest.Config) samples {
	found := samples{}
	for _, resource := range []schema.GroupVersionResource{
		{Group: "example.com", Version: "v1", Resource: "samples"}, {Version: "v1", Resource: "configmaps"},
		{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "clusterroles"},
	} {
		for _, obj := range must(dynamicclient.NewForConfigOrDie(config).Resource(resource).List(t.Context(), metav1.ListOptions{LabelSelector: generatedLabel})).Items {
			found.add(&obj)
		}
	}
	return found
}

func storedSamples(t *testing.T, db *store.DB) samples {
	found := samples{}
	for obj, err := range dynamic.Objects(t.Context(), db, dynamic.Query{LabelSelector: generatedLabel}) {
		require.NoError(t, err)
		found.add(obj)
	}
	return found
}

// fileGenerator writes each layout of a file in each encoding.
type fileGenerator struct {
	*rand.Rand
	objects int
}

func (g *fileGenerator) writeFiles(t *testing.T, folder string) (subfolders []string) {
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	utf16 := func(text string, order unicode.Endianness) string {
		return must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text))
	}
	for i, encode := range []func(string) string{
		func(text string) string { return text },
		crlf,
		func(text string) string { return "\ufeff" + text },
		func(text string) string { return utf16(crlf(text), unicode.LittleEndian) },
		func(text string) string { return utf16(text, unicode.BigEndian) },
	} {
		subfolder := filepath.Join(folder, fmt.Sprint("encoding-", i))
		require.NoError(t, os.Mkdir(subfolder, 0o700))
		subfolders = append(subfolders, subfolder)
		for j, text := range g.layouts() {
			name := fmt.Sprint("layout-", j, g.pick(".json", ".yaml", ".yml"))
			require.NoError(t, os.WriteFile(filepath.Join(subfolder, name), []byte(encode(text)), 0o600))
		}
		require.NoError(t, os.WriteFile(filepath.Join(subfolder, "ignored.txt"), []byte("{"), 0o600))
	}
	return subfolders
}

func (g *fileGenerator) layouts() []string {
	item := func(text string) string {
		return "- " + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n  ") + "\n"
	}
	indented := func(text string) string {
		return "  " + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n  ") + "\n"
	}
	return []string{
		"",
		"# only a comment\n---\n",
		g.json(),
		g.json() + "\n" + g.json() + g.json() + "\nnull\n",
		g.json() + "\n# Source: b.yaml\n---\n" + g.json(),
		g.json() + "\n" + g.yaml(),
		"# saved\n" + g.json() + "\n...\n",
		strings.TrimSuffix(g.json(), "}") + ",}",
		`{"apiVersion":"v1","items":[` + g.json() + ",\n" + g.json() + `],"kind":"List"}`,
		`{"apiVersion":"example.com/v1","kind":"SampleList","items":[{"metadata":` + g.metadata() + `,"spec":{"a":1.0}}]}`,
		g.yaml() + "---\n---  # next\n" + g.yaml() + "...\n---#last\n" + g.yaml(),
		"---\n" + indented(g.yaml()) + "---\n" + g.json() + "\n---",
		string(must(yaml.JSONToYAML([]byte(g.json())))),
		"apiVersion: v1\nitems:\n" + item(g.yaml()) + "# a comment\n" + item(g.yaml()) + item(g.json()) + "kind: List\n",
		"apiVersion: v1\nkind: List\nmetadata: {name: all}\nitems:\n" + indented(item(g.yaml())+item(g.yaml())),
		"apiVersion: v1\nkind: List\nitems:\n- &first\n" + indented(g.yaml()) + "- <<: *first\n  metadata: " + g.metadata() + "\n",
		"{apiVersion: v1, kind: ConfigMap, metadata: " + g.metadata() + ", data: {a: b, a: c}}",
		`{"apiVersion":"v1","kind":"ConfigMap","metadata":` + g.metadata() + `,"data":{"a":"b","a":"\ud83d\ude00\/"}}`,
		"apiVersion: v1\nkind: ConfigMap\nmetadata: " + strings.Replace(g.metadata(), `"name"`, `"generateName"`, 1),
		"apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: " + strings.Replace(g.metadata(), "{", `{"namespace":"shop",`, 1),
	}
}

func (g *fileGenerator) pick(choices ...string) string {
	return choices[g.IntN(len(choices))]
}

func (g *fileGenerator) metadata() string {
	g.objects++
	return fmt.Sprintf(`{"name":"sample-%d","labels":{%q:"yes"}}`, g.objects, generatedLabel)
}

func (g *fileGenerator) json() string {
	var fields []string
	for i := range 4 {
		fields = append(fields, fmt.Sprintf(`"f%d":%s`, i, g.pick(
			`1`, `1.0`, `-0.5`, `1e3`, `9007199254740993`, `true`, `"yes"`, `"\u00e9\t<&>"`, `"日本語 😀"`, `"# --- *a &b"`, `[]`, `{"a":[1,{"b":""}]}`)))
	}
	text := []byte(`{"apiVersion":"example.com/v1","kind":"Sample","metadata":` + g.metadata() + `,"spec":{` + strings.Join(fields, ",") + "}}")
	if indent := g.pick("", "    ", "\t"); indent != "" {
		var indented bytes.Buffer
		_ = json.Indent(&indented, text, "", indent)
		text = indented.Bytes()
	}
	return string(text)
}

func (g *fileGenerator) yaml() string {
	text := "apiVersion: example.com/v1\nkind: Sample\nmetadata: " + g.metadata() + "\nspec:\n  base: &base {name: a, image: app}\n"
	for i := range 6 {
		text += fmt.Sprintf("  %s: %s\n", g.pick(fmt.Sprint("f", i), fmt.Sprint(i), "repeated", "on"), g.pick(
			"yes", "No", "off", "0644", "0o17", "0x1F", "1_000", "1e3", "1.10", "12:30", "9007199254740993", "2026-03-02", "2026-03-02T09:00:00Z",
			"!!str 1", "!!binary aGk=", "'it''s'", `"\u00e9\x41\_"`, "日本語 😀 # a comment", "plain\n    and folded",
			"|\n    ---\n    - a\n", "|+\n    kept\n", ">-\n    folded\n\n    text", "\n  - a\n  - {b: c}",
			"*base", "{<<: *base, name: b}", "{name: b, <<: *base}", "{<<: [*base, {port: 1}]}"))
	}
	return text
}
