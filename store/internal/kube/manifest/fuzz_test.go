package manifest_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/logbook/logbook/store/internal/kube/manifest"
)

var fuzzSeeds = []string{
	yamlPod("a") + "---\n" + jsonPod("b"),
	jsonPod("a") + "\n# Source: b\n---\n" + yamlPod("b") + "a: &a {b: 1.0, c: [yes, 0x10, ~]}\nd: {<<: *a, b: 2}\n",
	jsonPod("a") + jsonPod(`\ud83d\ude00`),
	`{"apiVersion":"v1","items":[{"metadata":{"name":"a"}}, {}],"kind":"PodList"}`,
	"apiVersion: v1\nitems:\n- metadata: &m\n    name: a\n  text: |+\n    - b\n\n# c\n- metadata: *m\n  text: \"d\n- e\"\nkind: PodList\n",
	`[{"type":"ADDED","object":{"apiVersion":"v1","kind":"List","items":[]}}]`,
	event + "\n" + logBlock("a") + event,
	utf16(yamlPod("\U0001F600")+"\r\n", unicode.LittleEndian),
	aliasesOfAliases(2),
}

// allocationLimit is on all that a read allocates, so it caps the memory held too.
func allocationLimit(fileSize int) uint64 {
	return uint64(256<<20 + 8<<10*fileSize)
}

func FuzzRead(f *testing.F) {
	for _, seed := range fuzzSeeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		assert.Less(t, allocated(func() {
			for entry, err := range manifest.Read("f", data, manifest.Options{}) {
				if err != nil {
					assert.Regexp(t, `^f:\d+: `, err.Error())
				} else {
					assert.NotEmpty(t, entry.Object.GetKind())
					assert.NotEmpty(t, entry.Object.GetAPIVersion())
				}
			}
		}), allocationLimit(len(data)))
	})
}

// readAsKubectl makes the calls that kubectl's resource builder does.
func readAsKubectl(text string) (objects []*unstructured.Unstructured, _ error) {
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096)
	for {
		var doc runtime.RawExtension
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if raw := bytes.TrimSpace(doc.Raw); len(raw) == 0 || string(raw) == "null" {
			continue
		}
		obj, _, err := unstructured.UnstructuredJSONScheme.Decode(doc.Raw, nil, nil)
		if err != nil {
			return nil, err
		}
		if !meta.IsListType(obj) {
			objects = append(objects, obj.(*unstructured.Unstructured))
			continue
		}
		list := obj.(*unstructured.UnstructuredList)
		if _, isNamed := list.Object["metadata"]; isNamed {
			return nil, errors.New("it may be a custom resource with items")
		}
		for i := range list.Items {
			objects = append(objects, &list.Items[i])
		}
	}
}

var (
	// statedRefusals are those of docs/files.md.
	statedRefusals = regexp.MustCompile(`not text|more follows|metadata twice|levels deep|aliases add|invalid JSON`)
	// jsonAfterStart is where kubectl reads JSON as YAML, and drops any values after the first.
	jsonAfterStart = regexp.MustCompile(`(?s)(---|#).*[}\]l]\s*(#.*)?[\[{]`)
)

// FuzzReadAgreesWithKubectl holds this package against apimachinery's YAMLOrJSONDecoder.
func FuzzReadAgreesWithKubectl(f *testing.F) {
	for _, seed := range fuzzSeeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// kubectl knows no logs, and the lines of its two parsers end at different characters.
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\u0085\u2028\u2029") || strings.Contains(text, "START logs") {
			return
		}
		var got []*unstructured.Unstructured
		var readErr error
		require.Less(t, allocated(func() {
			for entry, err := range manifest.Read("f", []byte(text), manifest.Options{}) {
				got, readErr = append(got, entry.Object), err
			}
		}), allocationLimit(len(text)))
		if readErr != nil && statedRefusals.MatchString(readErr.Error()) {
			return
		}
		want, err := readAsKubectl(text)
		if err != nil || len(want) == 0 {
			return
		}
		for _, obj := range want {
			if kind := obj.GroupVersionKind(); kind.Kind == "" || kind.Version == "" || obj.Object["items"] != nil {
				return // kubectl refuses it later, or it is a list again
			}
		}
		require.NoError(t, readErr)
		if len(got) > len(want) && jsonAfterStart.MatchString(text) {
			return
		}
		assert.JSONEq(t, asJSON(t, want), asJSON(t, got))
	})
}

func asJSON(t *testing.T, objects []*unstructured.Unstructured) string {
	t.Helper()
	text, err := json.Marshal(objects)
	require.NoError(t, err)
	return string(text)
}
