package fake_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	goruntime "runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// bytesAllocated, unlike time, is the same on a busy machine.
func bytesAllocated(work func()) int {
	var before, after goruntime.MemStats
	goruntime.ReadMemStats(&before)
	work()
	goruntime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func jsonPatch(operations ...string) []byte {
	return []byte("[" + strings.Join(operations, ",") + "]")
}

// doublings copies the metadata into itself again and again.
func doublings(count int) (operations []string) {
	for i := range count {
		operations = append(operations, fmt.Sprintf(`{"op":"copy","from":"/metadata","path":"/metadata/%d"}`, i))
	}
	return operations
}

func TestAJSONPatchMayCopyOnlySoMuch(t *testing.T) {
	f := start(t, withWidgets)
	f.put("x")
	must(f.widgets.Create(f.ctx, widget("x", "{size: 1}"), create))
	deployments := f.client.AppsV1().Deployments("default")
	must(deployments.Create(f.ctx, &appsv1.Deployment{ObjectMeta: named("x")}, create))

	// Without a limit the object would pass 20 MB. The first operations are valid only by the library's lax rules.
	lax := []string{`{"op":"replace","path":"/metadata/missing","value":1}`, `{"op":"move","from":"/kind","path":"/other"}`}
	patch, options := jsonPatch(append(lax, doublings(17)...)...), metav1.PatchOptions{}
	for name, send := range map[string]func() error{
		"built-in": func() error { return failure(f.configMaps.Patch(f.ctx, "x", types.JSONPatchType, patch, options)) },
		"custom":   func() error { return failure(f.widgets.Patch(f.ctx, "x", types.JSONPatchType, patch, options)) },
		"status": func() error {
			return failure(deployments.Patch(f.ctx, "x", types.JSONPatchType, patch, options, "status"))
		},
		"scale": func() error {
			return failure(f.widgets.Patch(f.ctx, "x", types.JSONPatchType+"; charset=utf-8", patch, options, "scale"))
		},
	} {
		var err error
		assert.Less(t, bytesAllocated(func() { err = send() }), 64<<20, name)
		assert.Equal(t, 422, codeOf(err), name)
	}
}

func TestAJSONPatchMayCopyUpToTheLimit(t *testing.T) {
	f := start(t)
	const size, fitting = 64 << 10, 48 // 3 MiB
	must(f.configMaps.Create(f.ctx, &corev1.ConfigMap{ObjectMeta: named("c"), Data: map[string]string{"a": strings.Repeat("x", size-len(`""`))}}, create))
	copyTimes := func(count int) (*corev1.ConfigMap, error) {
		patch := "[" + strings.Repeat(`{"op":"copy","from":"/data/a","path":"/data/b"},`, count) + `{"op":"remove","path":"/data/a"}]`
		return f.configMaps.Patch(f.ctx, "c", types.JSONPatchType, []byte(patch), metav1.PatchOptions{})
	}
	assert.Equal(t, 422, codeOf(failure(copyTimes(fitting+1))))
	assert.Equal(t, 413, codeOf(failure(copyTimes(10_000))), "too many operations")
	assert.Len(t, must(copyTimes(fitting)).Data["b"], size-len(`""`))
}

func TestASelectorWithManyBadValuesIsRefusedCheaply(t *testing.T) {
	f := start(t)
	f.put("c")
	var numbered []string
	for i := range 5000 {
		numbered = append(numbered, fmt.Sprint("-", i))
	}
	bad := metav1.ListOptions{LabelSelector: "a in (" + strings.Join(numbered, ",") + ")"}
	for verb, send := range map[string]func() error{
		"list":             func() error { return failure(f.configMaps.List(f.ctx, bad)) },
		"watch":            func() error { return failure(f.configMaps.Watch(f.ctx, bad)) },
		"deletecollection": func() error { return f.configMaps.DeleteCollection(f.ctx, remove, bad) },
	} {
		var err error
		require.Less(t, bytesAllocated(func() { err = send() }), 8<<20, verb)
		assert.Equal(t, 400, codeOf(err), verb)
		assert.ErrorContains(t, err, `the value "-0"`, verb)
		assert.Len(t, f.Requests(fake.Match{Verb: verb}), 1)
	}

	long := metav1.ListOptions{LabelSelector: "a notin (" + strings.ReplaceAll(strings.Join(numbered, ","), "-", "v") + ")"}
	assert.Equal(t, []string{"c"}, namesIn(must(f.configMaps.List(f.ctx, long))))
}

func TestOversizedRequestsAreRefused(t *testing.T) {
	f := start(t)
	send := func(query, header string, body io.Reader) int {
		req := must(http.NewRequestWithContext(f.ctx, http.MethodPost, f.Config().Host+"/api/v1/namespaces/default/configmaps?"+query, body))
		req.Header.Set("X-Padding", header)
		response := must(f.Config().Transport.RoundTrip(req))
		defer response.Body.Close()
		return response.StatusCode
	}
	const object = `{"metadata":{"generateName":"c-"}}`
	padding := strings.Repeat("x", 1<<20)
	assert.Equal(t, 201, send("", padding[1000:], strings.NewReader(object)))
	assert.Equal(t, 431, send("", padding, strings.NewReader(object)))
	assert.Equal(t, 431, send("padding="+padding, "", strings.NewReader(object)))

	body := strings.NewReader(strings.Repeat(" ", 8<<20) + object)
	assert.Equal(t, 413, send("", "", body))
	assert.Greater(t, body.Len(), 4<<20, "the rest is not read")
}

func TestALargeCustomResourceIsStoredWithoutManagedFields(t *testing.T) {
	tier.SkipIfShort(t)
	f := start(t, fake.WithScheme(gadgetScheme()))
	large, spec := gadget(1), map[string]any{}
	for i := range 36_000 { // 792 kB
		spec[fmt.Sprintf("key-%011d", i)] = "v"
	}
	large.Object["spec"] = spec

	created, err := f.dynamic.Resource(gadgetResource).Namespace("default").Create(f.ctx, large, create)
	require.NoError(t, err)
	assert.Empty(t, created.GetManagedFields())
	assert.Len(t, created.Object["spec"], len(spec))
}

func TestEachWriteButApplyDropsManagedFieldsToFit(t *testing.T) {
	f := start(t)
	// A key takes as much room again in managedFields.
	withKeys := func(name string, count int) *corev1.ConfigMap {
		obj := &corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: named(name), Data: map[string]string{}}
		for i := range count {
			obj.Data[fmt.Sprintf("%01000d", i)] = ""
		}
		return obj
	}
	patchWith := func(kind types.PatchType) func(*corev1.ConfigMap) (*corev1.ConfigMap, error) {
		return func(obj *corev1.ConfigMap) (*corev1.ConfigMap, error) {
			f.put(obj.Name)
			f.patch(obj.Name, holdIt) // so that it has a manager
			return f.configMaps.Patch(f.ctx, obj.Name, kind, must(json.Marshal(obj)), metav1.PatchOptions{FieldManager: "test"})
		}
	}
	const overEtcdsLimit = 840 // with managedFields
	for verb, write := range map[string]func(*corev1.ConfigMap) (*corev1.ConfigMap, error){
		"create": func(obj *corev1.ConfigMap) (*corev1.ConfigMap, error) { return f.configMaps.Create(f.ctx, obj, create) },
		"update": func(obj *corev1.ConfigMap) (*corev1.ConfigMap, error) {
			f.put(obj.Name)
			f.patch(obj.Name, holdIt)
			return f.configMaps.Update(f.ctx, obj, update)
		},
		"patch": patchWith(types.MergePatchType),
	} {
		stored, err := write(withKeys(verb, overEtcdsLimit))
		require.NoError(t, err, verb)
		assert.Len(t, stored.Data, overEtcdsLimit, verb)
		assert.Empty(t, stored.ManagedFields, verb)
	}
	assert.Equal(t, 413, codeOf(failure(patchWith(types.ApplyPatchType)(withKeys("apply", overEtcdsLimit)))))

	more := must(json.Marshal(map[string]any{"data": map[string]string{"more": strings.Repeat("x", 1600<<10)}}))
	_, err := f.configMaps.Patch(f.ctx, "create", types.MergePatchType, more, metav1.PatchOptions{})
	assert.Equal(t, 413, codeOf(err))
	assert.ErrorContains(t, err, "the limit for one object")
}
