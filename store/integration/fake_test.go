//go:build kubernetes

package integration

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/logbook/logbook/store/fake"
)

func TestKubernetesAndTheFakeAgree(t *testing.T) {
	genuine := startKubeAPIServer(t)
	faked := fake.New(t, fake.WithStrictNamespaces()).Config()
	scripts := map[string]func(*visit){
		"writes": writes, "dry runs": dryRuns, "patches": patches, "apply": apply, "lists": lists, "watches": watches,
		"deletions": deletions, "bad paths": badPaths, "secrets": secrets, "scale": scale, "pods": pods,
		"namespaces": namespaces, "events": events, "custom resources": customResources,
	}
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		t.Run(name, func(t *testing.T) { compare(t, genuine, faked, scripts[name]) })
	}
	t.Run("kinds", func(t *testing.T) { compareKinds(t, genuine, faked) })
	t.Run("garbage collection", func(t *testing.T) {
		startCollectors(t, genuine)
		compare(t, genuine, fake.New(t, fake.WithStrictNamespaces(), fake.WithGarbageCollection()).Config(), garbageCollection)
	})
}

const (
	configMaps = "/api/v1/namespaces/$ns/configmaps"
	hold       = "{metadata: {finalizers: [example.com/hold]}}"
	release    = "{metadata: {finalizers: null}}"
)

func writes(v *visit) {
	first := v.show("POST", configMaps, "{metadata: {name: a, uid: ignored}, data: {k: v}}")
	v.show("POST", configMaps, "{metadata: {name: a}}")
	v.show("POST", configMaps, "{metadata: {generateName: generated-}}")
	v.glance("POST", configMaps, "{}")
	v.show("POST", configMaps, "{metadata: {name: b, resourceVersion: '5'}}")
	v.show("POST", configMaps, "{metadata: {name: b, namespace: other}}")
	v.glance("POST", configMaps, "{metadata: {name: b, labels: {'not valid': x}}}", "details.causes")
	v.glance("POST", configMaps, "{kind: Pod, apiVersion: v1, metadata: {name: b}}")
	v.glance("POST", configMaps, "{")
	v.show("POST", configMaps+"?fieldValidation=Strict", "{metadata: {name: b}, dta: {}}")
	v.show("POST", configMaps, "{metadata: {name: b}, dta: {}}")
	v.show("GET", configMaps+"/missing", "")

	v.show("PUT", configMaps+"/a", first.text())
	first.Object["data"] = map[string]any{"k": "changed"}
	v.show("PUT", configMaps+"/a", first.text())
	v.show("PUT", configMaps+"/a", first.text())
	v.show("PUT", configMaps+"/a", "{metadata: {name: a}}")
	v.show("PUT", configMaps+"/a", "{metadata: {name: b}}")
	v.glance("PUT", configMaps+"/a", "{metadata: {name: a, uid: other}}")
	v.show("PUT", configMaps+"/missing", "{metadata: {name: missing}}")
	v.show("GET", configMaps+"/a", "")
}

func dryRuns(v *visit) {
	v.show("POST", configMaps+"?dryRun=All", "{metadata: {name: a}}")
	v.show("POST", configMaps, "{metadata: {name: a}}")
	v.show("POST", configMaps+"?dryRun=All", "{metadata: {name: a}}")
	v.show("MERGE", configMaps+"/a?dryRun=All", "{data: {k: v}}")
	v.show("DELETE", configMaps+"/a?dryRun=All", "")
	v.show("DELETE", configMaps+"?dryRun=All", "")
	v.show("GET", configMaps, "")
}

func patches(v *visit) {
	stale := v.show("POST", configMaps, "{metadata: {name: a, finalizers: [example.com/one]}, data: {k: v}}").GetResourceVersion()
	v.show("MERGE", configMaps+"/a", "{data: {k: null, l: w}}")
	v.show("STRATEGIC", configMaps+"/a", "{metadata: {finalizers: [example.com/two]}}")
	v.show("JSONPATCH", configMaps+"/a", "[{op: add, path: /data/m, value: x}]")
	v.show("JSONPATCH", configMaps+"/a", "[{op: test, path: /data/m, value: other}]")
	v.show("MERGE", configMaps+"/a", "{metadata: {resourceVersion: '"+stale+"'}, data: {z: z}}")
	v.show("MERGE", configMaps+"/a", "{}")
	v.show("MERGE", configMaps+"/missing", "{}")
	v.glance("MERGE", configMaps+"/a", "{data: 1}")
	v.glance("STRATEGIC", configMaps+"/a", "{")
	v.glance("PATCH", configMaps+"/a", "{}")
}

func apply(v *visit) {
	applied := func(data string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: " + data + "}"
	}
	v.show("APPLY", configMaps+"/a", applied("{}"))
	v.show("APPLY", configMaps+"/a?fieldManager=m1", applied("{k: one, l: one}"))
	v.show("APPLY", configMaps+"/a?fieldManager=m1", applied("{k: one, l: one}"))
	v.show("APPLY", configMaps+"/a?fieldManager=m2", applied("{k: two}"))
	v.show("APPLY", configMaps+"/a?fieldManager=m2&force=true", applied("{k: two}"))
	v.show("APPLY", configMaps+"/a?fieldManager=m1", applied("{}"))
}

func lists(v *visit) {
	var middle string
	for _, name := range []string{"c", "a", "e", "b", "d"} {
		created := v.setUp("POST", configMaps, fmt.Sprintf("{metadata: {name: %s, labels: {vowel: '%t'}}}", name, name == "a" || name == "e"))
		if name == "e" {
			middle = created.GetResourceVersion()
		}
	}
	page := v.show("GET", configMaps+"?limit=2", "")
	v.setUp("DELETE", configMaps+"/d", "")
	page = v.show("GET", configMaps+"?limit=2&continue="+page.GetContinue(), "")
	v.show("GET", configMaps+"?limit=2&continue="+page.GetContinue(), "")
	for _, query := range []string{
		"labelSelector=vowel%3Dtrue", "labelSelector=vowel%3Dtrue&limit=1", "labelSelector=!vowel", "labelSelector=a+in",
		"fieldSelector=metadata.name%3Db", "fieldSelector=metadata.name!%3Db",
		"resourceVersionMatch=Exact&resourceVersion=" + middle, "resourceVersionMatch=Exact&resourceVersion=0", "resourceVersionMatch=NotOlderThan",
		"sendInitialEvents=true", "resourceVersion=" + middle + "&continue=" + page.GetContinue(),
	} {
		v.show("GET", configMaps+"?"+query, "")
	}
	for _, query := range []string{"fieldSelector=data%3Dx", "continue=garbage", "resourceVersion=x", "resourceVersion=999999999", "limit=x"} {
		v.glance("GET", configMaps+"?"+query, "")
	}
	v.show("GET", "/api/v1/configmaps?fieldSelector=metadata.namespace%3D$ns", "")
}

func watches(v *visit) {
	since := configMaps + "?resourceVersion=" + v.show("POST", configMaps, "{metadata: {name: a}}").GetResourceVersion()
	v.watch(configMaps + "?")(1)
	v.watch(since + "&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true")(2)
	v.show("GET", configMaps+"?watch=true&sendInitialEvents=true", "")

	everything, selected := v.watch(since), v.watch(since+"&labelSelector=on")
	for _, change := range []string{"{metadata: {labels: {'on': x}}}", "{}", "{data: {k: v}}", "{metadata: {labels: null}}", hold} {
		v.show("MERGE", configMaps+"/a", change)
	}
	v.show("DELETE", configMaps+"/a", "")
	v.show("MERGE", configMaps+"/a", release)
	v.show("POST", configMaps, "{metadata: {name: last, labels: {'on': x}}}")
	everything(7)
	selected(4)
	v.watch(since + "&fieldSelector=metadata.name%3Dlast")(1)
}

func deletions(v *visit) {
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		v.show("POST", configMaps, fmt.Sprintf("{metadata: {name: %s, labels: {name: %[1]s}}}", name))
	}
	v.glance("DELETE", configMaps+"/a", "{preconditions: {uid: other}}")
	v.glance("DELETE", configMaps+"/a", "{preconditions: {resourceVersion: '1'}}")
	v.show("DELETE", configMaps+"/a", "{propagationPolicy: Sideways}")
	v.show("DELETE", configMaps+"/a", "")
	v.show("DELETE", configMaps+"/a", "")
	v.show("DELETE", configMaps+"/b", "{propagationPolicy: Foreground}")
	v.show("DELETE", configMaps+"/c", "{propagationPolicy: Orphan}")
	v.glance("STRATEGIC", configMaps+"/c", hold, "message")
	v.show("DELETE", configMaps+"?labelSelector=name%3Dd", "")
	v.show("GET", configMaps, "")
}

func badPaths(v *visit) {
	v.setUp("POST", configMaps, "{metadata: {name: a}}")
	for _, request := range []string{
		"GET /api/v1/nothing", "GET /apis/nothing/v1", "GET /api/v2", "GET /api/v1/configmaps/a", "GET /api/v1/namespaces/$ns/nodes",
		"GET " + configMaps + "/a/status", "POST " + configMaps + "/a", "PUT " + configMaps, "POST /api/v1/configmaps", "DELETE /api/v1/namespaces?dryRun=All",
	} {
		method, path, _ := strings.Cut(request, " ")
		v.note("%s: %d", request, v.ask(method, path, "{}").code)
	}
}

func secrets(v *visit) {
	const path = "/api/v1/namespaces/$ns/secrets"
	v.show("POST", path, "{metadata: {name: a}, data: {k: b2xk}, stringData: {k: new, l: more}}")
	v.show("MERGE", path+"/a", "{stringData: {m: patched}}")
	v.show("APPLY", path+"/b?fieldManager=m1", "{apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {k: v}}")
	v.show("APPLY", path+"/b?fieldManager=m1", "{apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {k: w}}")
}

func scale(v *visit) {
	const path = "/apis/apps/v1/namespaces/$ns/deployments/a"
	deployment := `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 2, selector: {matchLabels: {app: a}},
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: i}]}}}}`
	v.setUp("APPLY", path+"?fieldManager=m1", deployment)
	before := v.show("GET", path+"/scale", "")
	v.show("MERGE", path+"/scale", "{spec: {replicas: 3}}")
	v.show("PUT", path+"/scale", before.text())
	v.show("PUT", path+"/scale", "{metadata: {name: a}, spec: {replicas: -1}}")
	v.show("PUT", path+"/scale", "{metadata: {name: a}, spec: {replicas: 0}}")
	v.show("PUT", path+"b/scale", "{metadata: {name: ab}, spec: {replicas: 1}}")
	v.glance("GET", path, "", "spec.replicas", "metadata.generation")
	v.glance("APPLY", path+"?fieldManager=m1", deployment, "details.causes")
	v.glance("APPLY", path+"b/status?fieldManager=m1", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: ab}}")
}

func pods(v *visit) {
	const path = "/api/v1/namespaces/$ns/pods"
	for _, name := range []string{"a", "b"} {
		v.glance("POST", path, "{metadata: {name: "+name+"}, spec: {containers: [{name: c, image: i}]}}", "status.phase")
	}
	v.show("POST", path+"/a/binding", "{metadata: {name: a}, target: {name: n1}}")
	v.show("POST", path+"/a/binding", "{metadata: {name: a}, target: {name: n2}}")
	v.glance("DELETE", path+"/a", "", "spec.nodeName", "metadata.deletionGracePeriodSeconds", "metadata.generation")
	v.glance("DELETE", path+"/a", "{gracePeriodSeconds: 5}", "metadata.deletionGracePeriodSeconds")
	v.glance("DELETE", path+"/a", "{gracePeriodSeconds: 0}", "metadata.deletionGracePeriodSeconds")
	v.show("POST", path+"/b/eviction", "{apiVersion: policy/v1, kind: Eviction, metadata: {name: b}}")
	v.show("POST", path+"/b/eviction", "{apiVersion: policy/v1beta1, kind: Eviction, metadata: {name: b}}")
	v.show("GET", path, "")
}

func namespaces(v *visit) {
	const path = "/api/v1/namespaces/$ns"
	v.show("POST", "/api/v1/namespaces/missing/configmaps", "{metadata: {name: a}}")
	v.show("DELETE", "/api/v1/namespaces/default", "")
	v.show("MERGE", path, "{spec: {finalizers: null}}")
	v.glance("DELETE", path+"?dryRun=All", "{propagationPolicy: Orphan, dryRun: [All]}", "metadata.finalizers")
	v.show("DELETE", path, "")
	v.show("DELETE", path, "")
	v.show("POST", configMaps, "{metadata: {name: a}}")
	v.glance("PUT", path+"/finalize", "{metadata: {name: $ns}, spec: {finalizers: []}}")
	v.show("GET", path, "")
}

func events(v *visit) {
	const core, v1 = "/api/v1/namespaces/$ns/events", "/apis/events.k8s.io/v1/namespaces/$ns/events"
	const required = `type: Normal, action: Do, reason: Done, eventTime: "2020-01-01T00:00:00.000000Z", reportingController: example.com/c, reportingInstance: i`
	v.show("POST", v1, "{metadata: {name: a}, note: hello, regarding: {kind: Pod, namespace: $ns, name: p}, "+required+"}")
	v.show("GET", core+"/a", "")
	v.show("STRATEGIC", v1+"/a", `{series: {count: 2, lastObservedTime: "2020-01-01T00:00:01.000000Z"}}`)
	v.glance("MERGE", v1+"/a", "{note: other}")
	v.show("MERGE", core+"/a", "{message: other}")
	v.glance("POST", v1, "{metadata: {name: b}, regarding: {namespace: $ns}}")
	v.glance("POST", core, "{metadata: {name: b}, involvedObject: {namespace: other}}")
	v.show("PUT", core+"/b", "{metadata: {name: b}, involvedObject: {namespace: $ns, name: q}, count: 3, source: {component: old}}")
	v.show("GET", v1+"?fieldSelector=regarding.name%3Dq", "")
	v.show("GET", core+"?fieldSelector=source%3Dexample.com/c", "")
	v.show("DELETE", v1+"/b", "")
}

func customResources(v *visit) {
	const (
		definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
		path        = "/apis/example.com/v1/namespaces/$ns/widgets"
		oldPath     = "/apis/example.com/v1beta1/namespaces/$ns/widgets"
	)
	widget := func(name, rest string) string {
		return "{apiVersion: example.com/v1, kind: Widget, metadata: {name: " + name + "}, " + rest + "}"
	}
	definition := string(must(os.ReadFile("../fake/testdata/widgets.yaml")))
	v.glance("POST", definitions, strings.Replace(definition, "self == oldSelf", "self ==", 1))
	v.glance("POST", definitions, definition, "spec", "metadata.generation")
	v.await(oldPath, isThere)
	v.await("/apis/example.com/v1", isThere)
	v.glance("GET", definitions+"/widgets.example.com", "", "status.acceptedNames", "status.storedVersions")
	v.show("GET", "/apis/example.com", "")

	created := v.show("POST", path, widget("a", "spec: {size: 1, serial: s, unheard: of}, status: {size: 1}"))
	expect := v.watch(oldPath + "?resourceVersion=" + created.GetResourceVersion())
	v.show("POST", path+"?fieldValidation=Strict", widget("b", "spec: {unheard: of}"))
	v.show("POST", path, widget("b", "spec: {size: -1}"))
	v.glance("POST", path, widget("b", "spec: {size: 5, color: red}"))
	v.glance("POST", path, widget("B", "spec: {}"))
	v.glance("POST", oldPath, widget("b", "spec: {}"))
	v.glance("MERGE", path+"/a", "{spec: {serial: t}}", "details.name")
	v.show("STRATEGIC", path+"/a", "{}")
	v.glance("PUT", path+"/a", widget("a", "spec: {}"))
	v.show("MERGE", path+"/a", "{spec: {size: 2}, status: {size: 2}}")
	v.glance("MERGE", path+"/a/status?dryRun=All", "{metadata: {labels: {k: v}}}", "metadata.labels")
	v.show("MERGE", path+"/a/status", "{spec: {size: 3}, status: {size: 3}}")
	v.show("MERGE", path+"/a/status", "{status: {size: -1}}")
	v.show("MERGE", path+"/a/scale", "{spec: {replicas: 4}}")
	v.show("MERGE", oldPath+"/a", "{spec: {color: blue}}")
	v.show("APPLY", path+"/b?fieldManager=m1", widget("b", "spec: {parts: [{name: one}]}"))
	v.show("APPLY", path+"/b?fieldManager=m2", widget("b", "spec: {parts: [{name: two}]}"))
	v.show("APPLY", path+"/b/status?fieldManager=m2", widget("b", "spec: {size: 9}, status: {size: 1}"))
	v.show("GET", path+"/b/scale", "")
	v.show("GET", path+"?fieldSelector=spec.color%3Dblue", "")
	v.glance("GET", path+"?fieldSelector=spec.size%3D1", "")
	v.show("DELETE", path+"/a", "")

	v.glance("DELETE", definitions+"/widgets.example.com", "", "kind", "metadata.finalizers")
	expect(9)
	v.await(definitions+"/widgets.example.com", isGone)
	v.await(path, isGone)
}

func garbageCollection(v *visit) {
	put := func(name string, owners ...*answer) *answer {
		var references []string
		for _, owner := range owners {
			references = append(references, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, name: %s, uid: %s, blockOwnerDeletion: true}", owner.GetName(), owner.GetUID()))
		}
		return v.setUp("POST", configMaps, fmt.Sprintf("{metadata: {name: %s, ownerReferences: [%s]}}", name, strings.Join(references, ",")))
	}
	state := func(name string) {
		v.glance("GET", configMaps+"/"+name, "", "metadata.ownerReferences", "metadata.finalizers", "metadata.deletionTimestamp")
	}
	isDeleting := func(a *answer) bool { return a.GetDeletionTimestamp() != nil }

	p, q := put("p"), put("q")
	put("c", p)
	put("d", p, q)
	put("grandchild", put("child", put("parent")))
	v.setUp("MERGE", configMaps+"/grandchild", hold)
	v.setUp("DELETE", configMaps+"/p", "")
	v.await(configMaps+"/c", isGone)
	v.await(configMaps+"/d", func(a *answer) bool { return len(a.GetOwnerReferences()) < 2 })
	state("d")
	v.setUp("DELETE", configMaps+"/q", "{propagationPolicy: Orphan}")
	v.await(configMaps+"/q", isGone)
	state("d")

	v.setUp("DELETE", configMaps+"/parent", "{propagationPolicy: Foreground}")
	v.await(configMaps+"/grandchild", isDeleting)
	for _, name := range []string{"parent", "child", "grandchild"} {
		state(name)
	}
	v.setUp("MERGE", configMaps+"/grandchild", release)
	v.await(configMaps+"/parent", isGone)

	v.setUp("DELETE", "/api/v1/namespaces/$ns", "")
	v.await("/api/v1/namespaces/$ns", isGone)
	v.show("GET", configMaps, "")
}
