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

// transcript sends requests to one server and records the replies, masking what must
// differ between servers.
type transcript struct {
	t         *testing.T
	config    *rest.Config
	client    *http.Client
	namespace string // what $ns stands for in a path
	lines     []string
	aliases   map[string]string
}

// compare runs script against both servers, each time in a new namespace.
func compare(t *testing.T, realServer, fakeServer *rest.Config, script func(*transcript)) {
	var lines [2][]string
	for i, config := range []*rest.Config{realServer, fakeServer} {
		tr := &transcript{t: t, config: config, client: must(rest.HTTPClientFor(config)), aliases: map[string]string{}}
		tr.namespace = fmt.Sprintf("ns-%08x", crc32.ChecksumIEEE([]byte(t.Name())))
		tr.setUp("POST", "/api/v1/namespaces", "{metadata: {name: $ns}}")
		script(tr)
		lines[i] = tr.lines
	}
	require.NotEmpty(t, lines[0])
	for i := range min(len(lines[0]), len(lines[1])) {
		if lines[0][i] != lines[1][i] {
			t.Errorf("\nreal: %s\nfake: %s", lines[0][i], lines[1][i])
		} else if testing.Verbose() {
			t.Log(lines[0][i])
		}
	}
	assert.Len(t, lines[1], len(lines[0]))
}

func (tr *transcript) record(format string, args ...any) {
	tr.lines = append(tr.lines, fmt.Sprintf(format, args...))
}

var patchTypes = map[string]types.PatchType{
	"MERGE": types.MergePatchType, "STRATEGIC": types.StrategicMergePatchType, "JSONPATCH": types.JSONPatchType, "APPLY": types.ApplyPatchType,
}

// open takes a body in YAML, and a type of patch in place of the method PATCH.
func (tr *transcript) open(method, path, body string) *http.Response {
	contentType := runtime.ContentTypeJSON
	if patchType, isPatch := patchTypes[method]; isPatch {
		method, contentType = http.MethodPatch, string(patchType)
	}
	content := []byte(strings.ReplaceAll(body, "$ns", tr.namespace))
	if converted, err := yaml.YAMLToJSON(content); err == nil && body != "" {
		content = converted
	}
	req := must(http.NewRequestWithContext(tr.t.Context(), method, tr.config.Host+strings.ReplaceAll(path, "$ns", tr.namespace), bytes.NewReader(content)))
	req.Header.Set("Content-Type", contentType)
	req.Header.Set("User-Agent", "test")
	return must(tr.client.Do(req))
}

type reply struct {
	unstructured.Unstructured
	code     int
	warnings []string
}

// text returns the object as the body of another request.
func (a *reply) text() string {
	return string(must(json.Marshal(a.Object)))
}

func (a *reply) field(path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(a.Object, strings.Split(path, ".")...)
	return value
}

// send records nothing.
func (tr *transcript) send(method, path, body string) *reply {
	response := tr.open(method, path, body)
	defer response.Body.Close()
	a := &reply{code: response.StatusCode, warnings: response.Header.Values("Warning")}
	_ = kubejson.Unmarshal(must(io.ReadAll(response.Body)), &a.Object) // a real server's 404 can be plain text
	return a
}

// setUp is for a request that must succeed.
func (tr *transcript) setUp(method, path, body string) *reply {
	tr.t.Helper()
	a := tr.send(method, path, body)
	require.Less(tr.t, a.code, 300, "%s %s%s: %s", method, tr.config.Host, path, a.text())
	return a
}

// recordAll records the whole reply.
func (tr *transcript) recordAll(method, path, body string) *reply {
	a := tr.send(method, path, body)
	tr.record("%s %s: %d %q %s", method, strings.Split(path, "?")[0], a.code, a.warnings, tr.mask(a.Object))
	return a
}

// recordFields records the code and some fields, for a reply with defaults or wording of the server's own.
func (tr *transcript) recordFields(method, path, body string, fields ...string) {
	a := tr.send(method, path, body)
	picked := map[string]any{}
	for _, field := range append(fields, "reason") {
		if value := a.field(field); value != nil {
			picked[field] = value
		}
	}
	tr.record("%s %s %.70s: %d %s", method, strings.Split(path, "?")[0], tr.maskText(body), a.code, tr.mask(picked))
}

// watch returns a function that records the stream's next events and ends it.
func (tr *transcript) watch(path string) (expect func(events int)) {
	response := tr.open("GET", path+"&watch=true&timeoutSeconds=60", "")
	return func(events int) {
		defer response.Body.Close()
		stream := json.NewDecoder(response.Body)
		for range events {
			var event map[string]any
			require.NoError(tr.t, stream.Decode(&event), tr.config.Host)
			tr.record("watch: %d %s", response.StatusCode, tr.mask(event))
		}
	}
}

// await waits for what a real server does in the background.
func (tr *transcript) await(path string, done func(*reply) bool) {
	tr.t.Helper()
	require.Eventually(tr.t, func() bool { return done(tr.send("GET", path, "")) }, patience, 50*time.Millisecond, "%s%s", tr.config.Host, path)
}

func exists(a *reply) bool { return a.code == http.StatusOK }
func isGone(a *reply) bool { return a.code == http.StatusNotFound }

var (
	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z`)
	token     = regexp.MustCompile(`"continue":"[^"]+"`)
	identity  = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|"resourceVersion":"\d+"|generated-\w{5}\b`)
)

// mask drops the version of a list or a bookmark, which any write to a real server moves.
func (tr *transcript) mask(content map[string]any) string {
	content = runtime.DeepCopyJSON(content)
	if _, isList := content["items"]; isList {
		unstructured.RemoveNestedField(content, "metadata", "resourceVersion")
	} else if content["type"] == "BOOKMARK" {
		unstructured.RemoveNestedField(content, "object", "metadata", "resourceVersion")
	}
	sortManagers(content)
	return tr.maskText(string(must(json.Marshal(content))))
}

// maskText numbers UIDs, versions and generated names as they first appear, so that equal ones stay equal.
func (tr *transcript) maskText(text string) string {
	text = token.ReplaceAllString(timestamp.ReplaceAllString(text, "<time>"), `"continue":<token>`)
	return identity.ReplaceAllStringFunc(text, func(found string) string {
		if tr.aliases[found] == "" {
			tr.aliases[found] = fmt.Sprintf("<#%d>", len(tr.aliases)+1)
		}
		return tr.aliases[found]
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
