package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store/internal/kube/manifest"
)

func read(text string) (found []string, err error) {
	for entry, err := range manifest.Read("f", []byte(text), manifest.Options{}) {
		if err != nil {
			return found, err
		}
		found = append(found, fmt.Sprintf("%s %s %s%s",
			entry.Position, entry.Object.GetKind(), entry.Object.GetName(), map[bool]string{true: " deleted"}[entry.Deleted]))
	}
	return found, nil
}

func entries(t *testing.T, text string, options manifest.Options) (all []manifest.Entry) {
	t.Helper()
	for entry, err := range manifest.Read("f", []byte(text), options) {
		require.NoError(t, err)
		all = append(all, entry)
	}
	return all
}

func utf16(text string, order unicode.Endianness) string {
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return encoded
}

func logBlock(text string) string {
	return "==== START logs for container c of pod shop/p ====\n" + text + "==== END logs for container c of pod shop/p ====\n"
}

// event is as exporters save one.
const event = `{"metadata":{"name":"web-0.a","namespace":"shop"},"involvedObject":{"kind":"Pod","name":"web-0","namespace":"shop"},"reason":"BackOff"}`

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
		"nothing":                    {"\n# a comment\n---\n", nil},
		"YAML documents":             {"---\n" + yamlPod("a") + "--- # next\n" + yamlPod("b") + "---", []string{"f:2 Pod a", "f:6 Pod b"}},
		"an end marker":              {yamlPod("a") + "...\n# the end\n", []string{"f:1 Pod a"}},
		"YAML in flow style":         {"{apiVersion: v1, kind: Pod, metadata: {name: a}}", []string{"f:1 Pod a"}},
		"dashes in a text":           {yamlPod("a") + "note: |\n  ---\n  more\n", []string{"f:1 Pod a"}},
		"JSON Lines":                 {jsonPod("a") + "\n\n" + jsonPod("b") + "\n", []string{"f:1 Pod a", "f:3 Pod b"}},
		"JSON with markers":          {jsonPod("a") + "\n---\n" + jsonPod("b"), []string{"f:1 Pod a", "f:3 Pod b"}},
		"an array":                   {"[\n" + jsonPod("a") + "]", []string{"f:1: item 1 Pod a"}},
		"kubectl's list":             {`{"apiVersion":"v1","kind":"List","items":[` + jsonPod("a") + "," + jsonPod("b") + "]}", []string{"f:1: item 1 Pod a", "f:1: item 2 Pod b"}},
		"a server's list":            {`{"apiVersion":"v1","kind":"PodList","items":[{"metadata":{"name":"a"}}]}`, []string{"f:1: item 1 Pod a"}},
		"an empty list":              {"apiVersion: v1\nkind: List\nitems:\n", nil},
		"a kind like a list":         {`{"apiVersion":"x/v1","kind":"AllowList","metadata":{"name":"a"},"items":[1]}`, []string{"f:1 AllowList a"}},
		"a comment after JSON":       {jsonPod("a") + "\n# Source: b.yaml\n---\n" + jsonPod("b"), []string{"f:1 Pod a", "f:4 Pod b"}},
		"comments in JSON Lines":     {"# saved\n" + jsonPod("a") + " # first\nnull\n" + jsonPod("b") + "\n...\n", []string{"f:2 Pod a", "f:4 Pod b"}},
		"JSON Lines among YAML":      {yamlPod("a") + "---\n" + jsonPod("b") + jsonPod("c") + "\n---\n" + yamlPod("d"), []string{"f:1 Pod a", "f:6 Pod b", "f:6 Pod c", "f:8 Pod d"}},
		"content after a marker":     {"--- " + jsonPod("a") + "\n--- !!map\n" + yamlPod("b") + "---#c\n" + yamlPod("c"), []string{"f:1 Pod a", "f:2 Pod b", "f:7 Pod c"}},
		"dashes in quotes":           {yamlPod("a") + "note: 'a\n-----BEGIN'\n", []string{"f:1 Pod a"}},
		"JSON that only YAML allows": {`{"apiVersion":"v1",kind: Pod,"metadata":{"name":"a",},}`, []string{"f:1 Pod a"}},
		"a list with a name":         {"apiVersion: v1\nkind: List\nmetadata: {name: all}\nitems:\n- " + jsonPod("a"), []string{"f:1: item 1 Pod a"}},
		"a list in a list":           {`{"kind":"List","items":[{"items":[` + jsonPod("a") + "]}]}", []string{"f:1: item 1: item 1 Pod a"}},
		"a kind after the items":     {"apiVersion: v1\nitems:\n- metadata: {name: a}\n# next\n\n-\n  metadata: {name: b}\nkind: PodList\n", []string{"f:1: item 1 Pod a", "f:1: item 2 Pod b"}},
		"a YAML sequence":            {"  - " + jsonPod("a") + "\n  - " + jsonPod("b"), []string{"f:1: item 1 Pod a", "f:1: item 2 Pod b"}},
		"an alias of another item": {
			"kind: List\nitems:\n- &pod " + jsonPod("a") + "\n- {<<: *pod, metadata: {name: b}}\n- " + jsonPod("c"),
			[]string{"f:1: item 1 Pod a", "f:1: item 2 Pod b", "f:1: item 3 Pod c"},
		},
		"an item's dash in quotes": {
			"apiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: a}\n- metadata: {name: 'b\n- c'}\n",
			[]string{"f:1: item 1 Pod a", "f:1: item 2 Pod b - c"},
		},
		"items in quotes": {"note: '\nitems:\n- " + jsonPod("x") + "\n'\nkind: List\nitems: []\n", nil},
		"a cluster-info dump": {
			jsonPod("a") + "\n" + logBlock("---\n"+jsonPod("x")+"\n==== END logs for container d of pod shop/p ====\nno line end") + logBlock("") + jsonPod("b"),
			[]string{"f:1 Pod a", "f:9 Pod b"},
		},
		"a cluster-info dump in YAML":   {yamlPod("a") + logBlock("a: [\n") + "---\n" + yamlPod("b"), []string{"f:1 Pod a", "f:9 Pod b"}},
		"an Event with no kind":         {event, []string{"f:1 Event web-0.a"}},
		"a list of Events with no kind": {`{"metadata":{"resourceVersion":"7"},"items":[` + event + "]}", []string{"f:1: item 1 Event web-0.a"}},
		"eventrouter's events": {
			`{"verb":"UPDATED","event":` + event + `,"old_event":{}}{"verb":"DELETED","event":` + event + "}",
			[]string{"f:1 Event web-0.a", "f:1 Event web-0.a deleted"},
		},
		"watch events": {
			`{"type":"ADDED","object":` + jsonPod("a") + `}{"type":"BOOKMARK","object":{}}` + "\n" + `{"type":"DELETED","object":` + jsonPod("a") + "}",
			[]string{"f:1 Pod a", "f:2 Pod a deleted"},
		},
	} {
		for saved, text := range map[string]string{
			"plain": test.text, "BOM": "\ufeff" + test.text, "CRLF": strings.ReplaceAll(test.text, "\n", "\r\n"),
			"CR": strings.ReplaceAll(test.text, "\n", "\r"), "UTF-16LE": utf16(test.text, unicode.LittleEndian), "UTF-16BE": utf16(test.text, unicode.BigEndian),
		} {
			got, err := read(text)
			assert.NoError(t, err, "%s, %s", name, saved)
			assert.Equal(t, test.want, got, "%s, %s", name, saved)
		}
	}
}

func TestErrorsAreNamedByPosition(t *testing.T) {
	for text, want := range map[string]string{
		jsonPod("a") + "\n{\"a\":\n]}":                                       "f:3: invalid JSON",
		jsonPod("a") + "\n" + jsonPod("b")[:20]:                              "f:2: invalid JSON: unexpected EOF",
		yamlPod("a") + "---\na: [\n":                                         "f:6: in the document that begins here",
		yamlPod("a") + yamlPod("b"):                                          `kind and metadata twice: put a line of "---"`,
		jsonPod("a") + "\n{\"a\":1,}\n" + jsonPod("b"):                       "f:2: invalid JSON",
		"{\"items\":[\n{},\n{]}":                                             "f:3: invalid JSON",
		"kind: List\nitems:\n- " + jsonPod("a") + "\n- a: b: c\n":            "f:1: in the document that begins here: yaml: line 4",
		jsonPod("a") + "\n==== START logs for container c of pod a/b ====\n": "f:2: the log that begins here has no end",
		"a: &a [*a]":                                           `the anchor "a" contains itself`,
		yamlPod("!!binary 6Q=="):                               "line 4: a !!binary value is not text",
		"NAME   READY\nweb-0  1/1\n":                           "f:1: it is not an object",
		yamlPod("a") + "...\n" + yamlPod("b"):                  "more follows its end",
		"{apiVersion: v1, kind: A}\n{apiVersion: v1, kind: B}": "more follows its end",
		"  apiVersion: v1\n  kind: Pod\nmetadata: {name: a}":   "more follows its end",
		"kind: Pod\n":                                          "f:1: the object needs an apiVersion and a kind",
		`{"apiVersion":"v1","kind":"List","items":[null]}`:     "f:1: item 1: it is not an object",
		yamlPod("caf\xe9"):                                     "f:4: it is not text in UTF-8",
		"k\x00i\x00n\x00d\x00":                                 "f:1: it is not text in UTF-8",
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestIntegersStayExact(t *testing.T) {
	for _, text := range []string{`{"apiVersion":"v1","kind":"A","size":9007199254740993}`, "apiVersion: v1\nkind: A\nsize: 9007199254740993"} {
		var sizes []any
		for entry, err := range manifest.Read("f", []byte(text), manifest.Options{}) {
			require.NoError(t, err)
			sizes = append(sizes, entry.Object.Object["size"])
		}
		assert.Equal(t, []any{int64(9007199254740993)}, sizes)
	}
}

func TestALogNeedNotBeText(t *testing.T) {
	assert.Len(t, entries(t, jsonPod("a")+"\n"+logBlock("\x00\xff\r\x1b[0m\n")+jsonPod("b"), manifest.Options{}), 2)
}

func TestLoneSurrogatesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"\n" + jsonPod(`\ud800`): "f:2: it is not text",
		jsonPod(`\udc00\ud800`):  "f:1: it is not text",
		jsonPod(`\uD800\u0041`):  "f:1: it is not text",
		yamlPod(`"\ud800"`):      "invalid Unicode character escape",
		strings.Replace(utf16("# \U0001F600\n"+yamlPod("?"), unicode.LittleEndian), "?\x00", "\x00\xd8", 1): "f:5: it is not text",
		strings.Replace(utf16(jsonPod("?"), unicode.BigEndian), "\x00?", "\xdc\x00", 1):                     "f:1: it is not text",
		strings.Replace(utf16(jsonPod("?"), unicode.BigEndian), "\x00?", "\xdc\x00\xdc\x00", 1):             "f:1: it is not text",
		utf16(yamlPod("a"), unicode.LittleEndian) + "#":                                                     "f:5: it is not text",
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, want, "%q", text)
	}

	const name = "\U0001F600\ufffd\\ud800"
	for _, text := range []string{jsonPod(`\ud83d\ude00\ufffd\\ud800`), utf16(yamlPod(name), unicode.LittleEndian), utf16(yamlPod(name), unicode.BigEndian)} {
		assert.Equal(t, name, entries(t, text, manifest.Options{})[0].Object.GetName())
	}
}

func TestMergeKeys(t *testing.T) {
	entry := entries(t, yamlPod("p")+"containers: [&base {name: a, image: app}, {<<: *base, name: b}]", manifest.Options{})[0]
	assert.Equal(t, []any{map[string]any{"name": "a", "image": "app"}, map[string]any{"name": "b", "image": "app"}}, entry.Object.Object["containers"])
	assert.Empty(t, entry.Warning)
}

func TestARepeatedKeyIsAWarning(t *testing.T) {
	const repeated = `{"apiVersion":"v1","kind":"Pod","metadata":{"labels":{"app":"x","app":"z"}}}`
	for text, want := range map[string]string{
		yamlPod("a") + "  labels:\n    app: x\n    app: z\n": `f:1: duplicate field "app": its last value is used`,
		repeated:                            `f:1: duplicate field "metadata.labels.app": its last value is used`,
		"kind: List\nitems:\n- " + repeated: `f:1: item 1: duplicate field "app": its last value is used`,
		`{"items":[` + jsonPod("a") + `],"items":[` + repeated + "]}": `f:1: duplicate field "items": its last value is used`,
	} {
		got := entries(t, text+"\n---\n"+yamlPod("b"), manifest.Options{})
		require.Len(t, got, 2, text)
		assert.Equal(t, map[string]string{"app": "z"}, got[0].Object.GetLabels())
		assert.Equal(t, []string{want, ""}, []string{got[0].Warning, got[1].Warning})
	}
}

func TestTheKindOfAnObjectThatStatesNone(t *testing.T) {
	options := manifest.Options{Kind: schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}}
	for text, want := range map[string]string{
		"metadata: {name: a}":                          "apps/v1 Deployment",
		"kind: Deployment":                             "apps/v1 Deployment",
		"apiVersion: apps/v1beta2":                     "apps/v1beta2 Deployment",
		"{type: ADDED, object: {}}":                    "apps/v1 Deployment",
		"{kind: List, items: [{}]}":                    "apps/v1 Deployment",
		"{apiVersion: v1, kind: PodList, items: [{}]}": "v1 Pod",
		jsonPod("a"):                                   "v1 Pod",
		event:                                          "v1 Event",
		"regarding: {}":                                "events.k8s.io/v1 Event",
	} {
		obj := entries(t, text, options)[0].Object
		assert.Equal(t, want, obj.GetAPIVersion()+" "+obj.GetKind(), text)
	}
	for _, text := range []string{"kind: Pod", "apiVersion: v1", "apiVersion: a/b/c"} {
		var got error
		options.OnNonObject = func(err error) { got = err }
		assert.Empty(t, entries(t, text, options))
		assert.ErrorIs(t, got, manifest.ErrNoKind, text)
	}
}

func TestTheConsumerMayStop(t *testing.T) {
	for entry, err := range manifest.Read("f", []byte("["+jsonPod("a")+","+jsonPod("b")+"]"+jsonPod("c")), manifest.Options{}) {
		require.NoError(t, err)
		assert.Equal(t, "a", entry.Object.GetName())
		break
	}
}
