//go:build kubernetes

package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// visit makes requests of one server, and writes down the answers with what must
// differ between servers masked.
type visit struct {
	t         *testing.T
	config    *rest.Config
	client    *http.Client
	namespace string // what $ns stands for in a path
	notes     []string
	aliases   map[string]string
}

// compare runs script against both servers, each time in a new namespace.
func compare(t *testing.T, genuine, faked *rest.Config, script func(*visit)) {
	var notes [2][]string
	for i, config := range []*rest.Config{genuine, faked} {
		v := &visit{t: t, config: config, client: must(rest.HTTPClientFor(config)), aliases: map[string]string{}}
		v.namespace = fmt.Sprintf("ns-%08x", crc32.ChecksumIEEE([]byte(t.Name())))
		v.setUp("POST", "/api/v1/namespaces", "{metadata: {name: $ns}}")
		script(v)
		notes[i] = v.notes
	}
	require.NotEmpty(t, notes[0])
	for i := range min(len(notes[0]), len(notes[1])) {
		if notes[0][i] != notes[1][i] {
			t.Errorf("\nreal: %s\nfake: %s", notes[0][i], notes[1][i])
		} else if testing.Verbose() {
			t.Log(notes[0][i])
		}
	}
	assert.Len(t, notes[1], len(notes[0]))
}

func (v *visit) note(format string, args ...any) {
	v.notes = append(v.notes, fmt.Sprintf(format, args...))
}

var patchTypes = map[string]types.PatchType{
	"MERGE": types.MergePatchType, "STRATEGIC": types.StrategicMergePatchType, "JSONPATCH": types.JSONPatchType, "APPLY": types.ApplyPatchType,
}

// open takes a body in YAML, and a type of patch in place of the method PATCH.
func (v *visit) open(method, path, body string) *http.Response {
	contentType := runtime.ContentTypeJSON
	if patchType, isPatch := patchTypes[method]; isPatch {
		method, contentType = http.MethodPatch, string(patchType)
	}
	content := []byte(strings.ReplaceAll(body, "$ns", v.namespace))
	if converted, err := yaml.YAMLToJSON(content); err == nil && body != "" {
		content = converted
	}
	req := must(http.NewRequestWithContext(v.t.Context(), method, v.config.Host+strings.ReplaceAll(path, "$ns", v.namespace), bytes.NewReader(content)))
	req.Header.Set("Content-Type", contentType)
	req.Header.Set("User-Agent", "test")
	return must(v.client.Do(req))
}

type answer struct {
	unstructured.Unstructured
	code     int
	warnings []string
}

// text returns the object as the body of another request.
func (a *answer) text() string {
	return string(must(json.Marshal(a.Object)))
}

func (a *answer) field(path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(a.Object, strings.Split(path, ".")...)
	return value
}

// ask notes nothing.
func (v *visit) ask(method, path, body string) *answer {
	response := v.open(method, path, body)
	defer response.Body.Close()
	a := &answer{code: response.StatusCode, warnings: response.Header.Values("Warning")}
	_ = kubejson.Unmarshal(must(io.ReadAll(response.Body)), &a.Object) // a real server's 404 can be plain text
	return a
}

// setUp is for a request that must succeed.
func (v *visit) setUp(method, path, body string) *answer {
	v.t.Helper()
	a := v.ask(method, path, body)
	require.Less(v.t, a.code, 300, "%s %s%s: %s", method, v.config.Host, path, a.text())
	return a
}

// show notes the whole answer.
func (v *visit) show(method, path, body string) *answer {
	a := v.ask(method, path, body)
	v.note("%s %s: %d %q %s", method, strings.Split(path, "?")[0], a.code, a.warnings, v.mask(a.Object))
	return a
}

// glance notes the code and some fields, for an answer with defaults or wording of the server's own.
func (v *visit) glance(method, path, body string, fields ...string) {
	a := v.ask(method, path, body)
	picked := map[string]any{}
	for _, field := range append(fields, "reason") {
		if value := a.field(field); value != nil {
			picked[field] = value
		}
	}
	v.note("%s %s %.70s: %d %s", method, strings.Split(path, "?")[0], v.maskText(body), a.code, v.mask(picked))
}

// watch returns a function that notes the stream's next events and ends it.
func (v *visit) watch(path string) (expect func(events int)) {
	response := v.open("GET", path+"&watch=true&timeoutSeconds=60", "")
	return func(events int) {
		defer response.Body.Close()
		stream := json.NewDecoder(response.Body)
		for range events {
			var event map[string]any
			require.NoError(v.t, stream.Decode(&event), v.config.Host)
			v.note("watch: %d %s", response.StatusCode, v.mask(event))
		}
	}
}

// await waits for what a real server does in the background.
func (v *visit) await(path string, done func(*answer) bool) {
	v.t.Helper()
	require.Eventually(v.t, func() bool { return done(v.ask("GET", path, "")) }, patience, 50*time.Millisecond, "%s%s", v.config.Host, path)
}

func isThere(a *answer) bool { return a.code == http.StatusOK }
func isGone(a *answer) bool  { return a.code == http.StatusNotFound }

var (
	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z`)
	token     = regexp.MustCompile(`"continue":"[^"]+"`)
	identity  = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|"resourceVersion":"\d+"|generated-\w{5}\b`)
)

// mask drops the version of a list or a bookmark, which any write to a real server moves.
func (v *visit) mask(content map[string]any) string {
	content = runtime.DeepCopyJSON(content)
	if _, isList := content["items"]; isList {
		unstructured.RemoveNestedField(content, "metadata", "resourceVersion")
	} else if content["type"] == "BOOKMARK" {
		unstructured.RemoveNestedField(content, "object", "metadata", "resourceVersion")
	}
	sortManagers(content)
	return v.maskText(string(must(json.Marshal(content))))
}

// maskText numbers UIDs, versions and generated names as they first appear, so that equal ones stay equal.
func (v *visit) maskText(text string) string {
	text = token.ReplaceAllString(timestamp.ReplaceAllString(text, "<time>"), `"continue":<token>`)
	return identity.ReplaceAllStringFunc(text, func(found string) string {
		if v.aliases[found] == "" {
			v.aliases[found] = fmt.Sprintf("<#%d>", len(v.aliases)+1)
		}
		return v.aliases[found]
	})
}

// sortManagers undoes an order that depends on the second in which each wrote.
func sortManagers(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			sortManagers(item)
		}
	case map[string]any:
		for key, field := range value {
			if managers, ok := field.([]any); ok && key == "managedFields" {
				slices.SortFunc(managers, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
			}
			sortManagers(field)
		}
	}
}
