package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/logbook/logbook/store/internal/kube/manifest"
)

func read(text string) (found []string, err error) {
	for entry, err := range manifest.Read("f", []byte(text)) {
		if err != nil {
			return found, err
		}
		found = append(found, fmt.Sprintf("%s %s %s%s",
			entry.Position, entry.Object.GetKind(), entry.Object.GetName(), map[bool]string{true: " deleted"}[entry.Deleted]))
	}
	return found, nil
}

func jsonPod(name string) string {
	return `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"` + name + `"}}`
}

func yamlPod(name string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata:\n  name: " + name + "\n"
}

func TestForms(t *testing.T) {
	for name, test := range map[string]struct {
		text string
		want []string
	}{
		"nothing":            {"\n# a comment\n---\n", nil},
		"YAML documents":     {"---\n" + yamlPod("a") + "--- # next\n" + yamlPod("b") + "---", []string{"f:2 Pod a", "f:6 Pod b"}},
		"an end marker":      {yamlPod("a") + "...\n# the end\n", []string{"f:1 Pod a"}},
		"YAML in flow style": {"{apiVersion: v1, kind: Pod, metadata: {name: a}}", []string{"f:1 Pod a"}},
		"dashes in a text":   {yamlPod("a") + "note: |\n  ---\n  more\n", []string{"f:1 Pod a"}},
		"JSON Lines":         {jsonPod("a") + "\n\n" + jsonPod("b") + "\n", []string{"f:1 Pod a", "f:3 Pod b"}},
		"JSON with markers":  {jsonPod("a") + "\n---\n" + jsonPod("b"), []string{"f:1 Pod a", "f:3 Pod b"}},
		"an array":           {"[\n" + jsonPod("a") + "]", []string{"f:1: item 1 Pod a"}},
		"kubectl's list":     {`{"apiVersion":"v1","kind":"List","items":[` + jsonPod("a") + "," + jsonPod("b") + "]}", []string{"f:1: item 1 Pod a", "f:1: item 2 Pod b"}},
		"a server's list":    {`{"apiVersion":"v1","kind":"PodList","items":[{"metadata":{"name":"a"}}]}`, []string{"f:1: item 1 Pod a"}},
		"an empty list":      {"apiVersion: v1\nkind: List\nitems:\n", nil},
		"a kind like a list": {`{"apiVersion":"x/v1","kind":"AllowList","metadata":{"name":"a"},"items":[1]}`, []string{"f:1 AllowList a"}},
		"watch events": {
			`{"type":"ADDED","object":` + jsonPod("a") + `}{"type":"BOOKMARK","object":{}}` + "\n" + `{"type":"DELETED","object":` + jsonPod("a") + "}",
			[]string{"f:1 Pod a", "f:2 Pod a deleted"},
		},
	} {
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(test.text)
		require.NoError(t, err)
		for saved, text := range map[string]string{
			"plain": test.text, "BOM": "\ufeff" + test.text, "CRLF": strings.ReplaceAll(test.text, "\n", "\r\n"), "UTF-16": utf16,
			"CR": strings.ReplaceAll(test.text, "\n", "\r"),
		} {
			got, err := read(text)
			assert.NoError(t, err, "%s, %s", name, saved)
			assert.Equal(t, test.want, got, "%s, %s", name, saved)
		}
	}
}

func TestFaultsAreNamedByPosition(t *testing.T) {
	for text, want := range map[string]string{
		jsonPod("a") + "\n{\"a\":\n,}":                         "f:3: invalid JSON",
		jsonPod("a") + "\n" + jsonPod("b")[:20]:                "f:2: invalid JSON: unexpected EOF",
		yamlPod("a") + "---\na: [\n":                           "f:6: in the document that begins here",
		yamlPod("a") + yamlPod("b"):                            "already set",
		"NAME   READY\nweb-0  1/1\n":                           "f:1: it is not an object",
		`{"kind":"A","spec":{"a":1,"a":2}}`:                    `f:1: invalid JSON: duplicate field "spec.a"`,
		yamlPod("a") + "...\n" + yamlPod("b"):                  "more follows its end",
		"{apiVersion: v1, kind: A}\n{apiVersion: v1, kind: B}": "more follows its end",
		"  apiVersion: v1\n  kind: Pod\nmetadata: {name: a}":   "more follows its end",
		"# saved\n" + jsonPod("a") + "\n" + jsonPod("b"):       "more follows its end",
		"kind: Pod\n": "f:1: the object needs an apiVersion and a kind",
		`{"apiVersion":"v1","kind":"List","items":[null]}`: "f:1: item 1: it is not an object",
		yamlPod("caf\xe9"):     "f:4: it is not text in UTF-8",
		"k\x00i\x00n\x00d\x00": "f:1: it is not text in UTF-8",
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestIntegersStayExact(t *testing.T) {
	for _, text := range []string{`{"apiVersion":"v1","kind":"A","size":9007199254740993}`, "apiVersion: v1\nkind: A\nsize: 9007199254740993"} {
		var sizes []any
		for entry, err := range manifest.Read("f", []byte(text)) {
			require.NoError(t, err)
			sizes = append(sizes, entry.Object.Object["size"])
		}
		assert.Equal(t, []any{int64(9007199254740993)}, sizes)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(yamlPod("a") + "---\n" + jsonPod("b")))
	f.Add([]byte(`[{"type":"ADDED","object":{"apiVersion":"v1","kind":"List","items":[]}}]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		for entry, err := range manifest.Read("f", data) {
			if err != nil {
				assert.Regexp(t, `^f:\d+: `, err.Error())
			} else {
				assert.NotEmpty(t, entry.Object.GetKind())
			}
		}
	})
}
