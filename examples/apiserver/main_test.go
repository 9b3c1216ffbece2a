package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apimachinery/pkg/watch"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

var (
	crdResource    = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	widgetResource = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}
)

func TestServer(t *testing.T) {
	p := start(t, t.TempDir())
	t.Run("access", p.testAccess)
	t.Run("custom resources", p.testCustomResources)
	t.Run("large objects", p.testLargeObjects)
	t.Run("namespaces", p.testNamespaces)
	t.Run("events", p.testEvents)
	t.Run("backup", p.testBackup)
	t.Run("metrics", p.testMetrics)
	t.Run("shutdown", p.testShutdown)
}

func (p *process) testAccess(t *testing.T) {
	assert.Contains(t, p.config.Host, "https://127.0.0.1:")
	if info, err := os.Stat(p.kubeconfig); assert.NoError(t, err) && runtime.GOOS != "windows" {
		assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	}
	for _, token := range []string{"", "wrong"} {
		config := rest.AnonymousClientConfig(p.config)
		config.BearerToken = token
		for _, path := range []string{"/api/v1/namespaces", "/apis", "/healthz", "/metrics"} {
			err := kubernetes.NewForConfigOrDie(config).RESTClient().Get().AbsPath(path).Do(t.Context()).Error()
			assert.True(t, apierrors.IsUnauthorized(err), "%s with token %q: %v", path, token, err)
		}
	}
}

func (p *process) installWidgets(t testing.TB) dynamic.ResourceInterface {
	t.Helper()
	text, err := os.ReadFile("testdata/crd.yaml")
	require.NoError(t, err)
	var crd unstructured.Unstructured
	require.NoError(t, yaml.Unmarshal(text, &crd))
	client := dynamic.NewForConfigOrDie(p.config)
	_, err = client.Resource(crdResource).Apply(t.Context(), crd.GetName(), &crd, metav1.ApplyOptions{FieldManager: "test"})
	require.NoError(t, err)

	widgets := client.Resource(widgetResource).Namespace("default")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := widgets.List(t.Context(), metav1.ListOptions{})
		assert.NoError(c, err)
	}, timeout, pollInterval)
	return widgets
}

func applyWidget(t *testing.T, widgets dynamic.ResourceInterface, manager, name, color string) (*unstructured.Unstructured, error) {
	return widgets.Apply(t.Context(), name, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Widget", "metadata": map[string]any{"name": name}, "spec": map[string]any{"color": color},
	}}, metav1.ApplyOptions{FieldManager: manager})
}

func namesIn(list *unstructured.UnstructuredList) (names []string) {
	for _, item := range list.Items {
		names = append(names, item.GetName())
	}
	return names
}

func (p *process) testCustomResources(t *testing.T) {
	ctx, widgets := t.Context(), p.installWidgets(t)
	for name, color := range map[string]string{"a": "red", "b": "blue", "c": "red"} {
		_, err := applyWidget(t, widgets, "painter", name, color)
		require.NoError(t, err)
	}
	_, err := applyWidget(t, widgets, "rival", "a", "green")
	assert.True(t, apierrors.IsConflict(err), "%v", err)

	first, err := widgets.List(ctx, metav1.ListOptions{Limit: 2})
	require.NoError(t, err)
	require.NoError(t, widgets.Delete(ctx, "c", metav1.DeleteOptions{}))
	second, err := widgets.List(ctx, metav1.ListOptions{Limit: 2, Continue: first.GetContinue()})
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b", "c"}, append(namesIn(first), namesIn(second)...))

	red, err := widgets.List(ctx, metav1.ListOptions{FieldSelector: "spec.color=red"})
	require.NoError(t, err)
	assert.Equal(t, []string{"a"}, namesIn(red))

	// Each served version has a storage of its own, on the same keys.
	beta := dynamic.NewForConfigOrDie(p.config).Resource(widgetResource.GroupResource().WithVersion("v1beta1"))
	w, err := beta.Watch(ctx, metav1.ListOptions{ResourceVersion: first.GetResourceVersion()})
	require.NoError(t, err)
	defer w.Stop()
	event := <-w.ResultChan()
	require.Equal(t, watch.Deleted, event.Type)
	assert.Equal(t, "example.com/v1beta1", event.Object.(*unstructured.Unstructured).GetAPIVersion())

	for _, legacy := range []bool{false, true} {
		client := discovery.NewDiscoveryClientForConfigOrDie(p.config)
		client.UseLegacyDiscovery = legacy
		assert.EventuallyWithT(t, func(c *assert.CollectT) {
			groups, err := client.ServerGroups()
			require.NoError(c, err)
			assert.ElementsMatch(c, []string{"v1", "events.k8s.io/v1", "apiextensions.k8s.io/v1", "example.com/v1", "example.com/v1beta1"},
				metav1.ExtractGroupVersions(groups))
		}, timeout, pollInterval)
	}
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		paths, err := discovery.NewDiscoveryClientForConfigOrDie(p.config).OpenAPIV3().Paths()
		require.NoError(c, err)
		for _, path := range []string{"api/v1", "apis/events.k8s.io/v1", "apis/example.com/v1"} {
			assert.Contains(c, paths, path)
		}
	}, timeout, pollInterval)
}

// With its managedFields the object is over the store's limit, and without them under it.
func (p *process) testLargeObjects(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for make test-short")
	}
	widgets := p.installWidgets(t)
	parts := map[string]any{}
	for i := range 410 { // 1.6 MB
		parts[fmt.Sprintf("%04000d", i)] = "v"
	}
	created, err := widgets.Create(t.Context(), &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Widget", "metadata": map[string]any{"name": "large"}, "spec": map[string]any{"parts": parts},
	}}, metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Empty(t, created.GetManagedFields())
	assert.Len(t, created.Object["spec"].(map[string]any)["parts"], len(parts))

	more := `{"spec":{"color":"` + strings.Repeat("x", 1600<<10) + `"}}`
	_, err = widgets.Patch(t.Context(), "large", types.MergePatchType, []byte(more), metav1.PatchOptions{})
	assert.True(t, apierrors.IsRequestEntityTooLargeError(err), "%v", err)
}

func (p *process) testNamespaces(t *testing.T) {
	ctx, namespaces := t.Context(), kubernetes.NewForConfigOrDie(p.config).CoreV1().Namespaces()
	applied, err := namespaces.Apply(ctx, corev1apply.Namespace("prod").WithLabels(map[string]string{"tier": "1"}), metav1.ApplyOptions{FieldManager: "test"})
	require.NoError(t, err)
	assert.Equal(t, "test", applied.ManagedFields[0].Manager)
	_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "No.Good"}}, metav1.CreateOptions{})
	assert.True(t, apierrors.IsInvalid(err), "%v", err)

	list, err := namespaces.List(ctx, metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, list.Items, 2)
	assert.Equal(t, "default", list.Items[0].Name)
}

func newEvent(name, subject string) *eventsv1.Event {
	return &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		EventTime:  metav1.NowMicro(), Type: corev1.EventTypeWarning, Reason: "Faded", Action: "Inspect", Note: "the paint has faded",
		ReportingController: "example.com/inspector", ReportingInstance: "inspector-0",
		Regarding: corev1.ObjectReference{APIVersion: "example.com/v1", Kind: "Widget", Namespace: "default", Name: subject},
	}
}

func (p *process) testEvents(t *testing.T) {
	ctx, client := t.Context(), kubernetes.NewForConfigOrDie(p.config)
	v1, core := client.EventsV1().Events("default"), client.CoreV1().Events("default")
	w, err := core.Watch(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=b"})
	require.NoError(t, err)
	defer w.Stop()

	for _, subject := range []string{"a", "b"} {
		_, err := v1.Create(ctx, newEvent("about-"+subject, subject), metav1.CreateOptions{})
		require.NoError(t, err)
	}
	seen := (<-w.ResultChan()).Object.(*corev1.Event)
	assert.Equal(t, []string{"about-b", "the paint has faded"}, []string{seen.Name, seen.Message})

	patched, err := v1.Patch(ctx, "about-b", types.StrategicMergePatchType,
		[]byte(`{"series":{"count":1,"lastObservedTime":"2026-01-01T00:00:00.000000Z"}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	assert.EqualValues(t, 2, patched.Series.Count)

	patched.Note = "immutable"
	_, err = v1.Update(ctx, patched, metav1.UpdateOptions{})
	assert.True(t, apierrors.IsInvalid(err), "%v", err)

	list, err := v1.List(ctx, metav1.ListOptions{FieldSelector: "regarding.name=a"})
	require.NoError(t, err)
	assert.Len(t, list.Items, 1)
	_, err = v1.List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=a"})
	assert.True(t, apierrors.IsBadRequest(err), "%v", err)
}

func (p *process) testShutdown(t *testing.T) {
	w, err := kubernetes.NewForConfigOrDie(p.config).CoreV1().Namespaces().Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	defer w.Stop()
	require.NoError(t, p.cmd.Process.Signal(os.Interrupt))
	assert.NoError(t, p.cmd.Wait())
}

func TestKilledServerGoesOn(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for make test-short")
	}
	dir := t.TempDir()
	p := start(t, dir)
	widgets := p.installWidgets(t)

	informer := p.startInformer(t, metav1.NamespaceDefault)
	createAndAwait := func(name string) *unstructured.Unstructured {
		created, err := applyWidget(t, widgets, "painter", name, "red")
		require.NoError(t, err)
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			cached, err := informer.widgets.Get(name)
			require.NoError(c, err)
			assert.Equal(c, created, cached)
		}, timeout, pollInterval)
		return created
	}
	before := createAndAwait("before")

	p.kill()
	start(t, dir)

	after, err := widgets.Get(t.Context(), "before", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, before, after, "the UID and the version too")
	createAndAwait("after")
	assert.EqualValues(t, 1, informer.lists.Load())
}
