package dynamic_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/dynamic/internal/page"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
	"github.com/logbook/logbook/store/mirror"
)

var midnight = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

func minute(n int) time.Time {
	return midnight.Add(time.Duration(n) * time.Minute)
}

// night is a database whose clock moves on a minute with each thing that happens.
type night struct {
	t      *testing.T
	db     *store.DB
	clock  *clocktesting.FakeClock
	events *store.Collection[*corev1.Event]
}

func newNight(t *testing.T) *night {
	t.Helper()
	clock := clocktesting.NewFakeClock(midnight)
	db := open(t, store.WithClock(clock), store.WithRetention(24*time.Hour))
	return &night{t, db, clock, collection(t, db, store.Resource[*corev1.Event]{APIVersion: "v1", Name: "events"})}
}

// ref takes "apiVersion kind name uid", with "-" for what is absent.
func ref(text string) corev1.ObjectReference {
	words := strings.Fields(text)
	for i := range words {
		words[i] = strings.TrimPrefix(words[i], "-")
	}
	return corev1.ObjectReference{Namespace: "prod", APIVersion: words[0], Kind: words[1], Name: words[2], UID: types.UID(words[3])}
}

func (n *night) report(about, reason, note string, edits ...func(*corev1.Event)) {
	n.clock.Step(time.Minute)
	e := &corev1.Event{
		ObjectMeta:     named("prod", fmt.Sprint("e", n.clock.Now().Unix())),
		InvolvedObject: ref(about), Type: "Normal", Reason: reason, Message: note, LastTimestamp: metav1.NewTime(n.clock.Now()),
	}
	for _, edit := range edits {
		edit(e)
	}
	must(n.events.Create(n.t.Context(), e))
}

func (n *night) create(object string, owners ...string) {
	n.clock.Step(time.Minute)
	r, obj := ref(object), &unstructured.Unstructured{}
	obj.SetGroupVersionKind(r.GroupVersionKind())
	obj.SetNamespace(r.Namespace)
	obj.SetName(r.Name)
	obj.SetUID(r.UID)
	for _, owner := range owners {
		o := ref(owner)
		obj.SetOwnerReferences(append(obj.GetOwnerReferences(), metav1.OwnerReference{APIVersion: o.APIVersion, Kind: o.Kind, Name: o.Name, UID: o.UID}))
	}
	load(n.t, n.db, string(must(obj.MarshalJSON())))
}

func (n *night) modify(resource, name string, change func(*unstructured.Unstructured)) {
	n.clock.Step(time.Minute)
	must(must(dynamic.Open(n.t.Context(), n.db, resource)).Modify(n.t.Context(), "prod", name, func(obj *unstructured.Unstructured) error {
		change(obj)
		return nil
	}))
}

func (n *night) delete(resource, name string) {
	n.clock.Step(time.Minute)
	must(must(dynamic.Open(n.t.Context(), n.db, resource)).Delete(n.t.Context(), "prod", name, nil))
}

func (n *night) reasons(q dynamic.EventQuery) string {
	n.t.Helper()
	events, err := dynamic.ViewOf(n.db).Events(n.t.Context(), q)
	require.NoError(n.t, err)
	var reasons []string
	for _, e := range events {
		reasons = append(reasons, e.Reason)
	}
	return strings.Join(reasons, " ")
}

func (n *night) page(q dynamic.EventQuery) (html string, data page.Page) {
	n.t.Helper()
	var out strings.Builder
	require.NoError(n.t, dynamic.ViewOf(n.db).WriteEventsHTML(n.t.Context(), &out, q))
	embedded := regexp.MustCompile(`(?s)<script id="data" type="application/json">(.*?)</script`).FindStringSubmatch(out.String())
	require.NoError(n.t, json.Unmarshal([]byte(embedded[1]), &data))
	return out.String(), data
}

// lanes describes each lane of a page, with times in minutes after midnight.
func (n *night) lanes(q dynamic.EventQuery) (lanes []string) {
	n.t.Helper()
	_, data := n.page(q)
	for _, lane := range data.Lanes {
		text := strings.Repeat("  ", lane.Depth) + lane.Name + ":"
		for _, mark := range lane.Marks {
			text += fmt.Sprintf(" %s@%v", mark.Kind, time.UnixMilli(int64(mark.Last)).Sub(midnight).Minutes())
		}
		lanes = append(lanes, text)
	}
	return lanes
}

func asWarning(e *corev1.Event) { e.Type = "Warning" }

func fromSource(name string) func(*corev1.Event) {
	return func(e *corev1.Event) { e.Labels = map[string]string{mirror.SourceLabel: name} }
}

const (
	web        = "apps/v1 Deployment web d1"
	replicaSet = "apps/v1 ReplicaSet web-1 r1"
	firstPod   = "v1 Pod web-1-a p1"
	secondPod  = "v1 Pod web-1-a p2"
)

var webAndOwned = dynamic.EventQuery{Namespace: "prod", For: "deploy/web", Owned: true}

// rollout has a Pod that was deleted, and a later one of its name that the Deployment does not own.
func rollout(t *testing.T) *night {
	t.Helper()
	n := newNight(t)
	n.create(web)
	n.create(replicaSet, web)
	n.create(firstPod, replicaSet)
	n.report(web, "OfWeb", "")
	n.report(replicaSet, "SuccessfulCreate", "Created pod: web-1-a")
	n.report(firstPod, "OfPod", "", asWarning)
	n.modify("deploy", "web", func(d *unstructured.Unstructured) { d.Object["spec"] = map[string]any{"replicas": int64(0)} })
	n.delete("pods", "web-1-a")
	n.delete("rs", "web-1")
	n.create(secondPod)
	n.report(secondPod, "OfStranger", "")
	return n
}

func TestEventsOfWhatAnObjectOwns(t *testing.T) {
	n := rollout(t)
	for want, q := range map[string]dynamic.EventQuery{
		"OfWeb SuccessfulCreate OfPod OfStranger": {},
		"OfWeb":                        {For: "deploy/web"},
		"OfWeb SuccessfulCreate OfPod": webAndOwned,
		"SuccessfulCreate OfPod":       {For: "rs/web-1", Owned: true},
		"OfPod OfStranger":             {For: "po/web-1-a"},
		"OfPod":                        {For: "deploy/web", Owned: true, Types: []string{"warning"}},
		"SuccessfulCreate":             {For: "deploy/web", Owned: true, Since: minute(5), Until: minute(5)},
		"OfStranger":                   {Limit: 1},
		"":                             {For: "deploy/web", Owned: true, Namespace: "dev"},
	} {
		assert.Equal(t, want, n.reasons(q), "%+v", q)
	}
}

func TestOwnersThatAreUnusual(t *testing.T) {
	n := newNight(t)
	n.create("v1 ConfigMap a ca", "v1 ConfigMap b cb")
	n.create("v1 ConfigMap b cb", "v1 ConfigMap a ca", web)
	n.create("v1 ConfigMap loop cl", "v1 ConfigMap loop cl")
	n.create("v1 Pod orphaned po", web)
	n.modify("pods", "orphaned", func(pod *unstructured.Unstructured) { pod.SetOwnerReferences(nil) })
	n.create("v1 Pod foreign pf", "example.com/v1 Deployment web x1")
	plant(t, n.db, "/registry/secrets/", catalogue.Description{Resource: "secrets", Kind: "Secret", Namespaced: true}, map[string]string{"prod/s": "k8s:enc:aescbc:v1:"})

	n.report("v1 ConfigMap a ca", "InACycle", "")
	n.report("v1 ConfigMap loop cl", "OwnsItself", "")
	n.report("v1 Pod orphaned po", "OnceOwned", "")
	n.report("- Pod orphaned -", "WithoutUID", "")
	n.report("v1 Pod foreign pf", "OfAnotherGroup", "")
	assert.Equal(t, "InACycle OnceOwned WithoutUID", n.reasons(webAndOwned))
}

func TestEventsAloneTellTheOwners(t *testing.T) {
	n, east := newNight(t), fromSource("east")
	n.report(web, "ScalingReplicaSet", "Scaled up replica set web-1 from 0 to 2", east)
	n.report(replicaSet, "SuccessfulCreate", "(combined from similar events): Created pod: web-1-a", east)
	n.report(firstPod, "OfPod", "", east)
	n.report(secondPod, "InAnotherCluster", "", fromSource("west"))
	n.report("v1 Pod web-1-b p3", "OnlyNamedAlike", "", east)
	assert.Equal(t, "ScalingReplicaSet SuccessfulCreate OfPod", n.reasons(webAndOwned))
}

func TestEventsTellTheOwnersOfEachWorkload(t *testing.T) {
	n := newNight(t)
	n.report("batch/v1 CronJob web c1", "SuccessfulDelete", "Deleted job web-1")
	n.report("batch/v1 Job web-1 j1", "SuccessfulCreate", "Created pod: web-1-a")
	n.report("apps/v1 DaemonSet web s1", "SuccessfulCreate", "Created pod: web-x")
	n.report("apps/v1 StatefulSet web s2", "SuccessfulCreate", "create Pod web-0 in StatefulSet web successful")
	n.report("apps/v1 StatefulSet web s2", "FailedCreate", "Created pod: web-x")
	for pod, reason := range map[string]string{"web-1-a": "OfCronJob", "web-x": "OfDaemonSet", "web-0": "OfStatefulSet"} {
		n.report("v1 Pod "+pod+" uid", reason, "", asWarning)
	}
	for owner, want := range map[string]string{"cj/web": "OfCronJob", "ds/web": "OfDaemonSet", "sts/web": "OfStatefulSet"} {
		assert.Equal(t, want, n.reasons(dynamic.EventQuery{For: owner, Owned: true, Types: []string{"Warning"}}))
	}
}

func TestForResolvesKindsAsKubectlDoes(t *testing.T) {
	n := newNight(t)
	load(t, n.db, gadgetDefinition)
	n.report("example.com/v1 Gadget g -", "OfGadget", "")
	n.report("- Gadget g -", "WithoutVersion", "")
	n.report("other.org/v1 Gadget g -", "OfOtherGadget", "")
	n.report("- Node g g", "OfNode", "")
	n.report("longhorn.io/v1 Node g -", "OfCustomNode", "")
	n.report("extensions/v1beta1 Ingress g -", "OfOldIngress", "")
	for kind, want := range map[string]string{
		"gd": "OfGadget WithoutVersion", "Gadget.v1.example.com": "OfGadget WithoutVersion", "gadgets.other": "WithoutVersion OfOtherGadget",
		"no": "OfNode", "node": "OfNode", "nodes.longhorn.io": "OfCustomNode", "ing": "OfOldIngress", "sts": "",
	} {
		assert.Equal(t, want, n.reasons(dynamic.EventQuery{For: kind + "/g"}), kind)
	}
	_, err := dynamic.ViewOf(n.db).Events(t.Context(), dynamic.EventQuery{For: "wd/g"})
	assert.True(t, apierrors.IsNotFound(err), err)
}

func TestBadEventQueries(t *testing.T) {
	db := newNight(t).db
	for want, q := range map[string]dynamic.EventQuery{
		"like pod/web-0": {For: "web"}, "needs the owner": {Owned: true}, "negative": {Limit: -1},
		"before Since": {Since: minute(2), Until: minute(1)}, "labelSelector": {LabelSelector: "a in"}, "invalid namespace": {Namespace: "a/b"},
	} {
		_, err := dynamic.ViewOf(db).Events(t.Context(), q)
		assert.ErrorContains(t, err, want)
		var out strings.Builder
		assert.True(t, apierrors.IsBadRequest(dynamic.ViewOf(db).WriteEventsHTML(t.Context(), &out, q)), want)
		assert.Empty(t, out.String())
	}
	assert.ErrorContains(t, dynamic.ViewOf(db).WriteEventsHTML(t.Context(), nil, dynamic.EventQuery{}), "needs a writer")
}

func TestEventsOfTheOtherAPIAndOfNone(t *testing.T) {
	db := open(t)
	assert.Empty(t, must(dynamic.ViewOf(db).Events(t.Context(), dynamic.EventQuery{For: "pod/web", Owned: true})))

	collection(t, db, store.Resource[*eventsv1.Event]{APIVersion: "events.k8s.io/v1", Name: "events"},
		&eventsv1.Event{ObjectMeta: named("prod", "a"), Regarding: ref(firstPod), Note: "pulled"})
	events := must(dynamic.ViewOf(db).Events(t.Context(), dynamic.EventQuery{For: "pod/web-1-a"}))
	require.Len(t, events, 1)
	assert.Equal(t, "pulled", events[0].Message)
}

func TestSummarize(t *testing.T) {
	n := newNight(t)
	often := func(e *corev1.Event) { e.Count, e.FirstTimestamp = 2e9, metav1.NewTime(minute(-5)) }
	n.report(firstPod, "BackOff", "one")
	n.report(firstPod, "BackOff", "two", often)
	n.report(firstPod, "BackOff", "one", often)
	n.report(secondPod, "BackOff", "of another Pod")
	n.report(firstPod, "Pulled", "")

	summaries := dynamic.Summarize(append(must(dynamic.ViewOf(n.db).Events(t.Context(), dynamic.EventQuery{})), nil))
	require.Len(t, summaries, 3)
	assert.Equal(t, dynamic.EventSummary{
		Namespace: "prod", Subject: ref(firstPod), Type: "Normal", Reason: "BackOff",
		Count: 4e9 + 1, FirstSeen: minute(-5), LastSeen: minute(3), Notes: 2, LastNote: "one",
	}, summaries[0])
	assert.Equal(t, "Pulled", summaries[1].Reason)
	assert.Equal(t, ref(secondPod), summaries[2].Subject)
}

func TestThePageHasALaneForEachObject(t *testing.T) {
	n := rollout(t)
	n.report("- Deployment web -", "WithoutUID", "")
	assert.Equal(t, []string{
		"Deployment/web: Created@1 Normal@4 Changed@7 Normal@12",
		"  ReplicaSet/web-1: Created@2 Normal@5 Deleted@9",
		"    Pod/web-1-a: Created@3 Warning@6 Deleted@8",
	}, n.lanes(webAndOwned))
	assert.Equal(t, []string{"Pod/web-1-a: Warning@6 Deleted@8", "Pod/web-1-a: Created@10 Normal@11"},
		n.lanes(dynamic.EventQuery{For: "pod/web-1-a", Since: minute(4)}))
	assert.Equal(t, []string{"Pod/web-1-a: Created@3 Warning@6 Deleted@8"}, n.lanes(dynamic.EventQuery{Types: []string{"Warning"}}))
	assert.Empty(t, n.lanes(dynamic.EventQuery{Namespace: "dev"}))

	_, data := n.page(webAndOwned)
	assert.Equal(t, "spec.replicas: (none) → 0", data.Lanes[0].Marks[2].Note)
}

func TestThePageShowsNoValueOfASecret(t *testing.T) {
	n := newNight(t)
	n.create("v1 Secret key s1")
	n.modify("secrets", "key", func(s *unstructured.Unstructured) { s.Object["data"] = map[string]any{"password": "aHVudGVy"} })
	html, _ := n.page(dynamic.EventQuery{For: "secret/key"})
	assert.Contains(t, html, "data.password")
	assert.NotContains(t, html, "aHVudGVy")
}

func TestOnThePageTextStaysText(t *testing.T) {
	const text = "</script><img src=x onerror=alert(1)><!--{{script}}\u202e\u009b"
	n := newNight(t)
	n.report(firstPod, text, text, func(e *corev1.Event) { e.InvolvedObject.Name, e.Source.Component = text, text })
	html, data := n.page(dynamic.EventQuery{For: "pod/" + text})
	assert.Equal(t, text, data.Lanes[0].Marks[0].Note)
	assert.Equal(t, "pod/"+text, data.Title)

	assert.NotContains(t, html, "<img")
	assert.NotContains(t, html, "<!--")
	assert.Equal(t, 2, strings.Count(html, "</script"))
	assert.NotRegexp(t, `innerHTML|insertAdjacentHTML|document\.write|https?:|\x{202e}|\x{9b}`, html)
	assert.Contains(t, html, "default-src 'none'")
}
