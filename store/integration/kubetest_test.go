//go:build kubernetes

package integration

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/kubetest"
)

// changedSince134 are the resources whose answers differ between Kubernetes 1.34 and 1.37, which is kubetest's version.
// "make test-kubetest-137" compares them too, with a kube-apiserver of that version.
var changedSince134 = []string{
	"statefulsets",             // maxUnavailable has a default
	"csidrivers",               // preventPodSchedulingIfMissing has a default
	"csinodes",                 // it has a status
	"horizontalpodautoscalers", // it has a generation
	"resourceslices",           // no devices are left out, not null
	// The causes of a 422 are worded or ordered differently:
	"cronjobs", "prioritylevelconfigurations", "runtimeclasses", "validatingadmissionpolicybindings", "volumeattachments",
}

func TestKubernetesAndKubetestAgree(t *testing.T) {
	t.Parallel()
	realServer := startKubeAPIServerOn(t, startEtcd(t, 1).endpoints()[0])
	var changed []string
	if must(discovery.NewDiscoveryClientForConfigOrDie(realServer).ServerVersion()).Minor == "34" {
		changed = changedSince134
	}
	compareAll(t, realServer, kubetest.New, func(t *testing.T, realServer, fakeServer *rest.Config) {
		probeEachKind(t, realServer, fakeServer, changed, func(p probe, fields []string) {
			p.defaultsAndValidation()
			p.all(fields)
		})
	})
}

// defaultsAndValidation tries the sample, an empty object, and the sample with each of its fields left out and spoilt in turn.
func (p probe) defaultsAndValidation() {
	name, path := cmp.Or(p.Name, "one"), p.collection()+"?dryRun=All"
	p.recordAll("POST", path, fmt.Sprintf("{metadata: {name: %s}, apiVersion: %s, kind: %s}", name, p.apiVersion, p.resource.Kind))
	defaulted := p.recordAll("POST", path, p.object("name: "+name))
	require.Less(p.t, defaulted.code, 300)
	defaulted.Object["metadata"] = map[string]any{"name": name}
	delete(defaulted.Object, "status")
	for _, field := range fieldsOf(defaulted.Object) {
		for _, value := range []any{nil, spoilt(defaulted.field(strings.Join(field, ".")))} {
			changed := reply{Unstructured: unstructured.Unstructured{Object: runtime.DeepCopyJSON(defaulted.Object)}}
			require.NoError(p.t, unstructured.SetNestedField(changed.Object, value, field...))
			p.record("%s = %v: %s", field, value, verdict(p.send("POST", path, changed.text())))
		}
	}
}

// fieldsOf returns the paths of all but the metadata, as far as they lead through objects.
func fieldsOf(content map[string]any) (paths [][]string) {
	for _, key := range slices.Sorted(maps.Keys(content)) {
		if key == "metadata" || key == "kind" || key == "apiVersion" {
			continue
		}
		paths = append(paths, []string{key})
		inner, _ := content[key].(map[string]any)
		for _, path := range fieldsOf(inner) {
			paths = append(paths, append([]string{key}, path...))
		}
	}
	return paths
}

func spoilt(value any) any {
	switch value := value.(type) {
	case string:
		return "Not valid!"
	case int64:
		return int64(-1)
	case bool:
		return !value
	case []any:
		return slices.Concat(value, value)
	}
	return map[string]any{}
}

// verdict is the code, and the fields that are at fault. Their wording changes between releases.
func verdict(a *reply) string {
	causes, _ := a.field("details.causes").([]any)
	var fields []string
	for _, cause := range causes {
		fields = append(fields, fmt.Sprint(cause.(map[string]any)["field"]))
	}
	slices.Sort(fields)
	return fmt.Sprint(a.code, slices.Compact(fields))
}

func TestKubernetesUsersCanUseKubectlOnKubetest(t *testing.T) {
	t.Parallel()
	dir, cluster := t.TempDir(), kubetest.New(t)
	kubeconfig := filepath.Join(dir, "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, must(cluster.Listen()), 0o600))
	kubectl := func(input, args string) string {
		cmd := exec.CommandContext(t.Context(), "kubectl", append([]string{"--kubeconfig", kubeconfig, "--cache-dir", dir}, strings.Fields(args)...)...)
		cmd.Stdin = strings.NewReader(input)
		output, _ := cmd.CombinedOutput() // each check is of the output
		return string(output)
	}
	const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, selector: {matchLabels: {app: a}},
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: i}]}}}}`
	asYAML := func(flow string) string { return "---\n" + flow }
	for _, step := range []struct{ input, args, want string }{
		{asYAML(deployment), "apply -f -", "deployment.apps/web created"},
		{asYAML(strings.Replace(deployment, "image: i", "image: j", 1)), "apply -f -", "deployment.apps/web configured"},
		{asYAML(strings.Replace(deployment, "replicas", "replikas", 1)), "apply -f -", `unknown field "spec.replikas"`},
		{"", "get deploy", "UP-TO-DATE"},
		{"", "get all", "service/kubernetes"},
		{"", "explain deployment.spec.replicas", "Number of desired pods"},
		{"", "explain pod.spec.nodeName --output plaintext-openapiv2", "NodeName"},
		{"", "apply --server-side -f ../kubetest/testdata/widgets.yaml", "serverside-applied"},
		{"", "wait --for condition=established crd/widgets.example.com", "condition met"},
		{"", "explain widget.spec.size", "How large it is."},
		{"", "auth can-i delete nodes", "yes"},
		{"", "auth can-i list pods --as dev", "no"},
		{"", "create clusterrolebinding dev --clusterrole system:aggregate-to-view --user dev", "created"},
		{"", "auth can-i list pods --as dev", "yes"},
		{"", "delete deploy web", "deleted"},
	} {
		assert.Contains(t, kubectl(step.input, step.args), step.want, step.args)
	}
	assert.NotEmpty(t, cluster.Requests(fake.Match{Verb: "patch", Resource: "deployments"}))
}
