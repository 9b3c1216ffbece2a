//go:build kubernetes

package integration

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/logbook/logbook/store/fake"
)

func TestKubernetesAndTheFakeAgree(t *testing.T) {
	t.Parallel()
	compareAll(t, startKubeAPIServer(t), fake.New, compareKinds)
}

// compareAll runs what both test clusters must pass, and a comparison of every kind.
func compareAll(t *testing.T, realServer *rest.Config, newCluster func(testing.TB, ...fake.Option) *fake.Cluster, kinds func(_ *testing.T, _, _ *rest.Config)) {
	fakeServer := newCluster(t, fake.WithStrictNamespaces()).Config()
	scripts := map[string]func(*transcript){
		"writes": writes, "dry runs": dryRuns, "patches": patches, "apply": apply, "lists": lists, "watches": watches,
		"deletions": deletions, "bad paths": badPaths, "secrets": secrets, "scale": scale, "pods": pods,
		"namespaces": namespaces, "events": events, "custom resources": customResources, "limits": limits,
		"refusals": refusals, "deprecated versions": deprecatedVersions,
	}
	// Each script has its own namespace, and several mostly wait for the real server.
	var running sync.WaitGroup
	for name, script := range scripts {
		running.Go(func() { t.Run(name, func(t *testing.T) { compare(t, realServer, fakeServer, script) }) })
	}
	running.Wait()
	t.Run("kinds", func(t *testing.T) { kinds(t, realServer, fakeServer) })
	t.Run("garbage collection", func(t *testing.T) {
		startCollectors(t, realServer)
		compare(t, realServer, newCluster(t, fake.WithStrictNamespaces(), fake.WithGarbageCollection()).Config(), garbageCollection)
	})
}

const (
	configMaps = "/api/v1/namespaces/$ns/configmaps"
	hold       = "{metadata: {finalizers: [example.com/hold]}}"
	release    = "{metadata: {finalizers: null}}"
)

func writes(tr *transcript) {
	first := tr.recordAll("POST", configMaps, "{metadata: {name: a, uid: ignored}, data: {k: v}}")
	tr.recordAll("POST", configMaps, "{metadata: {name: a}}")
	tr.recordAll("POST", configMaps, "{metadata: {generateName: generated-}}")
	tr.recordFields("POST", configMaps, "{}")
	tr.recordAll("POST", configMaps, "{metadata: {name: b, resourceVersion: '5'}}")
	tr.recordAll("POST", configMaps, "{metadata: {name: b, namespace: other}}")
	tr.recordFields("POST", configMaps, "{metadata: {name: b, labels: {'not valid': x}}}", "details.causes")
	tr.recordFields("POST", configMaps, "{kind: Pod, apiVersion: v1, metadata: {name: b}}")
	tr.recordFields("POST", configMaps, "{")
	tr.recordAll("POST", configMaps+"?fieldValidation=Strict", "{metadata: {name: b}, dta: {}}")
	tr.recordAll("POST", configMaps, "{metadata: {name: b}, dta: {}}")
	tr.recordAll("GET", configMaps+"/missing", "")

	tr.recordAll("PUT", configMaps+"/a", first.text())
	first.Object["data"] = map[string]any{"k": "changed"}
	tr.recordAll("PUT", configMaps+"/a", first.text())
	tr.recordAll("PUT", configMaps+"/a", first.text())
	tr.recordAll("PUT", configMaps+"/a", "{metadata: {name: a}}")
	tr.recordAll("PUT", configMaps+"/a", "{metadata: {name: b}}")
	tr.recordFields("PUT", configMaps+"/a", "{metadata: {name: a, uid: other}}")
	tr.recordAll("PUT", configMaps+"/missing", "{metadata: {name: missing}}")
	tr.recordAll("GET", configMaps+"/a", "")
}

func dryRuns(tr *transcript) {
	tr.recordAll("POST", configMaps+"?dryRun=All", "{metadata: {name: a}}")
	tr.recordAll("POST", configMaps, "{metadata: {name: a}}")
	tr.recordAll("POST", configMaps+"?dryRun=All", "{metadata: {name: a}}")
	tr.recordAll("MERGE", configMaps+"/a?dryRun=All", "{data: {k: v}}")
	tr.recordAll("DELETE", configMaps+"/a?dryRun=All", "")
	tr.recordAll("DELETE", configMaps+"?dryRun=All", "")
	tr.recordAll("GET", configMaps, "")
}

func patches(tr *transcript) {
	stale := tr.recordAll("POST", configMaps, "{metadata: {name: a, finalizers: [example.com/one]}, data: {k: v}}").GetResourceVersion()
	tr.recordAll("MERGE", configMaps+"/a", "{data: {k: null, l: w}}")
	tr.recordAll("STRATEGIC", configMaps+"/a", "{metadata: {finalizers: [example.com/two]}}")
	tr.recordAll("JSONPATCH", configMaps+"/a", "[{op: add, path: /data/m, value: x}]")
	tr.recordAll("JSONPATCH", configMaps+"/a", "[{op: test, path: /data/m, value: other}]")
	tr.recordAll("MERGE", configMaps+"/a", "{metadata: {resourceVersion: '"+stale+"'}, data: {z: z}}")
	tr.recordAll("MERGE", configMaps+"/a", "{}")
	tr.recordAll("MERGE", configMaps+"/missing", "{}")
	tr.recordFields("MERGE", configMaps+"/a", "{data: 1}")
	tr.recordFields("STRATEGIC", configMaps+"/a", "{")
	tr.recordFields("PATCH", configMaps+"/a", "{}")
}

func apply(tr *transcript) {
	applied := func(data string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: " + data + "}"
	}
	tr.recordAll("APPLY", configMaps+"/a", applied("{}"))
	tr.recordAll("APPLY", configMaps+"/a?fieldManager=m1", applied("{k: one, l: one}"))
	tr.recordAll("APPLY", configMaps+"/a?fieldManager=m1", applied("{k: one, l: one}"))
	tr.recordAll("APPLY", configMaps+"/a?fieldManager=m2", applied("{k: two}"))
	tr.recordAll("APPLY", configMaps+"/a?fieldManager=m2&force=true", applied("{k: two}"))
	tr.recordAll("APPLY", configMaps+"/a?fieldManager=m1", applied("{}"))
}

func lists(tr *transcript) {
	var middle string
	for _, name := range []string{"c", "a", "e", "b", "d"} {
		created := tr.setUp("POST", configMaps, fmt.Sprintf("{metadata: {name: %s, labels: {vowel: '%t'}}}", name, name == "a" || name == "e"))
		if name == "e" {
			middle = created.GetResourceVersion()
		}
	}
	page := tr.recordAll("GET", configMaps+"?limit=2", "")
	tr.setUp("DELETE", configMaps+"/d", "")
	page = tr.recordAll("GET", configMaps+"?limit=2&continue="+page.GetContinue(), "")
	tr.recordAll("GET", configMaps+"?limit=2&continue="+page.GetContinue(), "")
	for _, query := range []string{
		"labelSelector=vowel%3Dtrue", "labelSelector=vowel%3Dtrue&limit=1", "labelSelector=!vowel", "labelSelector=a+in",
		"fieldSelector=metadata.name%3Db", "fieldSelector=metadata.name!%3Db",
		"resourceVersionMatch=Exact&resourceVersion=" + middle, "resourceVersionMatch=Exact&resourceVersion=0", "resourceVersionMatch=NotOlderThan",
		"sendInitialEvents=true", "resourceVersion=" + middle + "&continue=" + page.GetContinue(),
	} {
		tr.recordAll("GET", configMaps+"?"+query, "")
	}
	for _, query := range []string{"fieldSelector=data%3Dx", "continue=garbage", "resourceVersion=x", "resourceVersion=999999999", "limit=x"} {
		tr.recordFields("GET", configMaps+"?"+query, "")
	}
	tr.recordAll("GET", "/api/v1/configmaps?fieldSelector=metadata.namespace%3D$ns", "")
}

func watches(tr *transcript) {
	since := configMaps + "?resourceVersion=" + tr.recordAll("POST", configMaps, "{metadata: {name: a}}").GetResourceVersion()
	tr.watch(configMaps + "?")(1)
	tr.watch(since + "&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true")(2)
	tr.recordAll("GET", configMaps+"?watch=true&sendInitialEvents=true", "")

	everything, selected := tr.watch(since), tr.watch(since+"&labelSelector=on")
	for _, change := range []string{"{metadata: {labels: {'on': x}}}", "{}", "{data: {k: v}}", "{metadata: {labels: null}}", hold} {
		tr.recordAll("MERGE", configMaps+"/a", change)
	}
	tr.recordAll("DELETE", configMaps+"/a", "")
	tr.recordAll("MERGE", configMaps+"/a", release)
	tr.recordAll("POST", configMaps, "{metadata: {name: last, labels: {'on': x}}}")
	everything(7)
	selected(4)
	tr.watch(since + "&fieldSelector=metadata.name%3Dlast")(1)
}

func deletions(tr *transcript) {
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		tr.recordAll("POST", configMaps, fmt.Sprintf("{metadata: {name: %s, labels: {name: %[1]s}}}", name))
	}
	tr.recordFields("DELETE", configMaps+"/a", "{preconditions: {uid: other}}")
	tr.recordFields("DELETE", configMaps+"/a", "{preconditions: {resourceVersion: '1'}}")
	tr.recordAll("DELETE", configMaps+"/a", "{propagationPolicy: Sideways}")
	tr.recordAll("DELETE", configMaps+"/a", "")
	tr.recordAll("DELETE", configMaps+"/a", "")
	tr.recordAll("DELETE", configMaps+"/b", "{propagationPolicy: Foreground}")
	tr.recordAll("DELETE", configMaps+"/c", "{propagationPolicy: Orphan}")
	tr.recordFields("STRATEGIC", configMaps+"/c", hold, "message")
	tr.recordAll("DELETE", configMaps+"?labelSelector=name%3Dd", "")
	tr.recordAll("GET", configMaps, "")
}

func badPaths(tr *transcript) {
	tr.setUp("POST", configMaps, "{metadata: {name: a}}")
	for _, request := range []string{
		"GET /api/v1/nothing", "GET /apis/nothing/v1", "GET /api/v2", "GET /api/v1/configmaps/a", "GET /api/v1/namespaces/$ns/nodes",
		"GET " + configMaps + "/a/status", "POST " + configMaps + "/a", "PUT " + configMaps, "POST /api/v1/configmaps", "DELETE /api/v1/namespaces?dryRun=All",
	} {
		method, path, _ := strings.Cut(request, " ")
		tr.record("%s: %d", request, tr.send(method, path, "{}").code)
	}
}

func limits(tr *transcript) {
	tr.setUp("POST", configMaps, "{metadata: {name: a}, data: {a: "+strings.Repeat("x", 64<<10-len(`""`))+"}}")
	for _, copies := range []int{48, 49, 10_001} { // 48 make 3 MiB
		tr.recordFields("JSONPATCH", configMaps+"/a", "["+strings.Repeat("{op: copy, from: /data/a, path: /data/b},", copies)+"]", "message")
	}
	tr.recordFields("POST", configMaps, "{metadata: {name: b}, data: {a: "+strings.Repeat("x", 3<<20)+"}}", "message")
	tr.record("bad values: %d", tr.send("GET", configMaps+"?labelSelector=a+in+("+strings.Repeat("-,", 200)+"-)", "").code)

	const definitions, path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", "/apis/limits.example.org/v1/namespaces/$ns/blobs"
	tr.setUp("POST", definitions, `{metadata: {name: blobs.limits.example.org}, spec: {group: limits.example.org, scope: Namespaced, names: {kind: Blob, plural: blobs},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	tr.await(path, exists)
	var keys strings.Builder
	for i := range 36_000 { // 792 kB
		fmt.Fprintf(&keys, "key-%011d: v,", i)
	}
	tr.recordFields("POST", path, "{apiVersion: limits.example.org/v1, kind: Blob, metadata: {name: a}, spec: {"+keys.String()+"}}",
		"metadata.managedFields", "spec.key-00000035999")
	tooLarge := tr.send("POST", path, "{apiVersion: limits.example.org/v1, kind: Blob, metadata: {name: b}, spec: {a: "+strings.Repeat("x", 1640<<10)+"}}")
	tr.record("refused: %t", strings.Contains(tooLarge.text(), "too large")) // kube-apiserver passes etcd's error on as a 500
}

func refusals(tr *transcript) {
	const secrets, pods, namespace = "/api/v1/namespaces/$ns/secrets", "/api/v1/namespaces/$ns/pods", "/api/v1/namespaces/$ns"
	for _, path := range []string{secrets, configMaps} {
		tr.setUp("POST", path, "{metadata: {name: a}, immutable: true}")
		tr.recordAll("MERGE", path+"/a", "{data: {k: dg==}}")
		tr.recordAll("MERGE", path+"/a", "{immutable: false}")
	}
	tr.recordFields("MERGE", secrets+"/a", "{type: example.com/other}")
	tr.recordFields("POST", "/api/v1/namespaces?dryRun=All", "{metadata: {name: other}, spec: {finalizers: [bare]}}")
	tr.recordFields("PUT", namespace+"/finalize", "{metadata: {name: $ns}, spec: {finalizers: ['not valid']}}")
	tr.recordFields("MERGE", namespace+"/status", "{status: {phase: Terminating}}")

	pod := func(metadata, spec string) {
		tr.setUp("POST", pods, "{metadata: {"+metadata+"}, spec: {containers: [{name: c, image: i}], "+spec+"}}")
	}
	pod("name: owned, ownerReferences: [{apiVersion: v1, kind: Node, name: owner, uid: u}]", "")
	pod("name: gated", "schedulingGates: [{name: g}]")
	pod("name: ending, finalizers: [example.com/hold]", "")
	tr.setUp("DELETE", pods+"/ending", "")
	tr.recordFields("PUT", pods+"/owned/status", "{metadata: {name: owned}, spec: {containers: [{name: c, image: i}]}}", "metadata.ownerReferences")
	tr.recordFields("POST", pods+"/owned/binding", "{metadata: {name: owned, uid: other}, target: {name: n1}}")
	for _, name := range []string{"gated", "ending"} {
		tr.recordAll("POST", pods+"/"+name+"/binding", "{metadata: {name: "+name+"}, target: {name: n1}}")
	}
	tr.setUp("POST", pods+"/owned/binding", "{metadata: {name: owned}, target: {name: n1}}")
	tr.setUp("MERGE", pods+"/owned/status", "{status: {podIP: 10.1.0.1, podIPs: [{ip: 10.1.0.1}]}}")
	for _, selector := range []string{"spec.host%3Dn1", "status.podIPs%3D10.1.0.1", "status.podIP%3D10.1.0.1"} {
		tr.record("%s: %d", selector, len(tr.setUp("GET", pods+"?fieldSelector="+selector, "").Object["items"].([]any)))
	}
	tr.recordFields("POST", "/apis/authentication.k8s.io/v1/tokenreviews", "{spec: {token: t}, status: {authenticated: true, user: {username: u}}}", "status")
}

func deprecatedVersions(tr *transcript) {
	const schema = "served: true, schema: {openAPIV3Schema: {type: object}}"
	tr.setUp("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `{metadata: {name: relics.old.example.org},
  spec: {group: old.example.org, scope: Namespaced, names: {kind: Relic, plural: relics}, versions: [
    {name: v1alpha1, storage: false, deprecated: true, deprecationWarning: move on, `+schema+`},
    {name: v1beta1, storage: false, deprecated: true, `+schema+`}, {name: v1, storage: true, `+schema+`}, {name: v2, storage: false, deprecated: true, `+schema+`}]}}`)
	for _, version := range []string{"v1alpha1", "v1beta1", "v1", "v2"} {
		path := "/apis/old.example.org/" + version + "/namespaces/$ns/relics"
		tr.await(path, exists)
		tr.recordAll("GET", path, "")
	}
}

func secrets(tr *transcript) {
	const path = "/api/v1/namespaces/$ns/secrets"
	tr.recordAll("POST", path, "{metadata: {name: a}, data: {k: b2xk}, stringData: {k: new, l: more}}")
	tr.recordAll("MERGE", path+"/a", "{stringData: {m: patched}}")
	tr.recordAll("APPLY", path+"/b?fieldManager=m1", "{apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {k: v}}")
	tr.recordAll("APPLY", path+"/b?fieldManager=m1", "{apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {k: w}}")
}

func scale(tr *transcript) {
	const path = "/apis/apps/v1/namespaces/$ns/deployments/a"
	deployment := `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 2, selector: {matchLabels: {app: a}},
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: i}]}}}}`
	tr.setUp("APPLY", path+"?fieldManager=m1", deployment)
	before := tr.recordAll("GET", path+"/scale", "")
	tr.recordAll("MERGE", path+"/scale", "{spec: {replicas: 3}}")
	tr.recordAll("PUT", path+"/scale", before.text())
	tr.recordAll("PUT", path+"/scale", "{metadata: {name: a}, spec: {replicas: -1}}")
	tr.recordAll("PUT", path+"/scale", "{metadata: {name: a}, spec: {replicas: 0}}")
	tr.recordAll("PUT", path+"b/scale", "{metadata: {name: ab}, spec: {replicas: 1}}")
	tr.recordFields("GET", path, "", "spec.replicas", "metadata.generation")
	tr.recordFields("APPLY", path+"?fieldManager=m1", deployment, "details.causes")
	tr.recordFields("APPLY", path+"b/status?fieldManager=m1", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: ab}}")
}

func pods(tr *transcript) {
	const path = "/api/v1/namespaces/$ns/pods"
	for _, name := range []string{"a", "b"} {
		tr.recordFields("POST", path, "{metadata: {name: "+name+"}, spec: {containers: [{name: c, image: i}]}}", "status.phase")
	}
	tr.recordAll("POST", path+"/a/binding", "{metadata: {name: a}, target: {name: n1}}")
	tr.recordAll("POST", path+"/a/binding", "{metadata: {name: a}, target: {name: n2}}")
	tr.recordFields("DELETE", path+"/a", "", "spec.nodeName", "metadata.deletionGracePeriodSeconds", "metadata.generation")
	tr.recordFields("DELETE", path+"/a", "{gracePeriodSeconds: 5}", "metadata.deletionGracePeriodSeconds")
	tr.recordFields("DELETE", path+"/a", "{gracePeriodSeconds: 0}", "metadata.deletionGracePeriodSeconds")
	tr.recordAll("POST", path+"/b/eviction", "{apiVersion: policy/v1, kind: Eviction, metadata: {name: b}}")
	tr.recordAll("POST", path+"/b/eviction", "{apiVersion: policy/v1beta1, kind: Eviction, metadata: {name: b}}")
	tr.recordAll("GET", path, "")
}

func namespaces(tr *transcript) {
	const path = "/api/v1/namespaces/$ns"
	tr.recordAll("POST", "/api/v1/namespaces/missing/configmaps", "{metadata: {name: a}}")
	tr.recordAll("DELETE", "/api/v1/namespaces/default", "")
	tr.recordAll("MERGE", path, "{spec: {finalizers: null}}")
	tr.recordFields("DELETE", path+"?dryRun=All", "{propagationPolicy: Orphan, dryRun: [All]}", "metadata.finalizers")
	tr.recordAll("DELETE", path, "")
	tr.recordAll("DELETE", path, "")
	tr.recordAll("POST", configMaps, "{metadata: {name: a}}")
	tr.recordFields("PUT", path+"/finalize", "{metadata: {name: $ns}, spec: {finalizers: []}}")
	tr.recordAll("GET", path, "")
}

func events(tr *transcript) {
	const core, v1 = "/api/v1/namespaces/$ns/events", "/apis/events.k8s.io/v1/namespaces/$ns/events"
	const required = `type: Normal, action: Do, reason: Done, eventTime: "2020-01-01T00:00:00.000000Z", reportingController: example.com/c, reportingInstance: i`
	tr.recordAll("POST", v1, "{metadata: {name: a}, note: hello, regarding: {kind: Pod, namespace: $ns, name: p}, "+required+"}")
	tr.recordAll("GET", core+"/a", "")
	tr.recordAll("STRATEGIC", v1+"/a", `{series: {count: 2, lastObservedTime: "2020-01-01T00:00:01.000000Z"}}`)
	tr.recordFields("MERGE", v1+"/a", "{note: other}")
	tr.recordAll("MERGE", core+"/a", "{message: other}")
	tr.recordFields("POST", v1, "{metadata: {name: b}, regarding: {namespace: $ns}}")
	tr.recordFields("POST", core, "{metadata: {name: b}, involvedObject: {namespace: other}}")
	tr.recordAll("PUT", core+"/b", "{metadata: {name: b}, involvedObject: {namespace: $ns, name: q}, count: 3, source: {component: old}}")
	tr.recordAll("GET", v1+"?fieldSelector=regarding.name%3Dq", "")
	tr.recordAll("GET", core+"?fieldSelector=source%3Dexample.com/c", "")
	tr.recordAll("DELETE", v1+"/b", "")
}

func customResources(tr *transcript) {
	const (
		definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
		path        = "/apis/example.com/v1/namespaces/$ns/widgets"
		oldPath     = "/apis/example.com/v1beta1/namespaces/$ns/widgets"
	)
	widget := func(name, rest string) string {
		return "{apiVersion: example.com/v1, kind: Widget, metadata: {name: " + name + "}, " + rest + "}"
	}
	definition := string(must(os.ReadFile("../fake/testdata/widgets.yaml")))
	tr.recordFields("POST", definitions, strings.Replace(definition, "self == oldSelf", "self ==", 1))
	tr.recordFields("POST", definitions, definition, "spec", "metadata.generation")
	tr.await(oldPath, exists)
	tr.await("/apis/example.com/v1", exists)
	tr.recordFields("GET", definitions+"/widgets.example.com", "", "status.acceptedNames", "status.storedVersions")
	tr.recordAll("GET", "/apis/example.com", "")

	created := tr.recordAll("POST", path, widget("a", "spec: {size: 1, serial: s, unheard: of}, status: {size: 1}"))
	expect := tr.watch(oldPath + "?resourceVersion=" + created.GetResourceVersion())
	tr.recordAll("POST", path+"?fieldValidation=Strict", widget("b", "spec: {unheard: of}"))
	tr.recordAll("POST", path, widget("b", "spec: {size: -1}"))
	tr.recordFields("POST", path, widget("b", "spec: {size: 5, color: red}"))
	tr.recordFields("POST", path, widget("B", "spec: {}"))
	tr.recordFields("POST", oldPath, widget("b", "spec: {}"))
	tr.recordFields("MERGE", path+"/a", "{spec: {serial: t}}", "details.name")
	tr.recordAll("STRATEGIC", path+"/a", "{}")
	tr.recordFields("PUT", path+"/a", widget("a", "spec: {}"))
	tr.recordAll("MERGE", path+"/a", "{spec: {size: 2}, status: {size: 2}}")
	tr.recordFields("MERGE", path+"/a/status?dryRun=All", "{metadata: {labels: {k: v}}}", "metadata.labels")
	tr.recordAll("MERGE", path+"/a/status", "{spec: {size: 3}, status: {size: 3}}")
	tr.recordAll("MERGE", path+"/a/status", "{status: {size: -1}}")
	tr.recordAll("MERGE", path+"/a/scale", "{spec: {replicas: 4}}")
	tr.recordAll("MERGE", oldPath+"/a", "{spec: {color: blue}}")
	tr.recordAll("APPLY", path+"/b?fieldManager=m1", widget("b", "spec: {parts: [{name: one}]}"))
	tr.recordAll("APPLY", path+"/b?fieldManager=m2", widget("b", "spec: {parts: [{name: two}]}"))
	tr.recordAll("APPLY", path+"/b/status?fieldManager=m2", widget("b", "spec: {size: 9}, status: {size: 1}"))
	tr.recordAll("GET", path+"/b/scale", "")
	tr.recordAll("GET", path+"?fieldSelector=spec.color%3Dblue", "")
	tr.recordFields("GET", path+"?fieldSelector=spec.size%3D1", "")
	tr.recordAll("DELETE", path+"/a", "")

	tr.recordFields("DELETE", definitions+"/widgets.example.com", "", "kind", "metadata.finalizers")
	expect(9)
	tr.await(definitions+"/widgets.example.com", isGone)
	tr.await(path, isGone)
}

func garbageCollection(tr *transcript) {
	put := func(name string, owners ...*reply) *reply {
		var references []string
		for _, owner := range owners {
			references = append(references, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, name: %s, uid: %s, blockOwnerDeletion: true}", owner.GetName(), owner.GetUID()))
		}
		return tr.setUp("POST", configMaps, fmt.Sprintf("{metadata: {name: %s, ownerReferences: [%s]}}", name, strings.Join(references, ",")))
	}
	state := func(name string) {
		tr.recordFields("GET", configMaps+"/"+name, "", "metadata.ownerReferences", "metadata.finalizers", "metadata.deletionTimestamp")
	}
	isDeleting := func(a *reply) bool { return a.GetDeletionTimestamp() != nil }

	p, q := put("p"), put("q")
	put("c", p)
	put("d", p, q)
	put("grandchild", put("child", put("parent")))
	tr.setUp("MERGE", configMaps+"/grandchild", hold)
	tr.setUp("DELETE", configMaps+"/p", "")
	tr.await(configMaps+"/c", isGone)
	tr.await(configMaps+"/d", func(a *reply) bool { return len(a.GetOwnerReferences()) < 2 })
	state("d")
	tr.setUp("DELETE", configMaps+"/q", "{propagationPolicy: Orphan}")
	tr.await(configMaps+"/q", isGone)
	state("d")

	tr.setUp("DELETE", configMaps+"/parent", "{propagationPolicy: Foreground}")
	tr.await(configMaps+"/grandchild", isDeleting)
	for _, name := range []string{"parent", "child", "grandchild"} {
		state(name)
	}
	tr.setUp("MERGE", configMaps+"/grandchild", release)
	tr.await(configMaps+"/parent", isGone)

	tr.setUp("DELETE", "/api/v1/namespaces/$ns", "")
	tr.await("/api/v1/namespaces/$ns", isGone)
	tr.recordAll("GET", configMaps, "")
}
