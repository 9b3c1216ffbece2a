package main

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

func imported(t *testing.T, text string) (dir string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "db")
	tryWith(t, text, "import", dir, "-").succeeded(t)
	checkAtCleanup(t, dir)
	return dir
}

// words returns each line of a table with single spaces.
func words(table string) (rows []string) {
	for line := range strings.Lines(table) {
		rows = append(rows, strings.Join(strings.Fields(line), " "))
	}
	return rows
}

const schedulerEvents = `
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Event, metadata: {name: a}, involvedObject: {kind: Pod, name: web}, type: Warning, reason: FailedScheduling,
   message: no nodes available, eventTime: "2026-03-02T09:19:00.000000Z", series: {count: 2, lastObservedTime: "2026-03-02T09:19:30.000000Z"}}
- {apiVersion: v1, kind: Event, metadata: {name: b}, involvedObject: {kind: Pod, name: web}, type: Warning, reason: FailedScheduling,
   message: Too many pods, eventTime: "2026-03-02T09:20:00.000000Z", series: {count: 2, lastObservedTime: "2026-03-02T09:20:30.000000Z"}}
- {apiVersion: v1, kind: Event, metadata: {name: c}, involvedObject: {kind: Pod, name: web}, type: Warning, reason: FailedScheduling,
   message: Too many pods, eventTime: "2026-03-02T09:21:00.000000Z"}
`

var schedulerRows = []string{
	"LAST SEEN TYPE REASON OBJECT COUNT MESSAGE",
	"2026-03-02T09:19:30Z Warning FailedScheduling Pod/web 2 no nodes available",
	"2026-03-02T09:21:00Z Warning FailedScheduling Pod/web 3 Too many pods",
}

func TestFoldLosesNoNote(t *testing.T) {
	dir := imported(t, schedulerEvents)
	assert.Equal(t, "Folded 1 of 3 Events into others.\n", logbook(t, "fold", dir))
	assert.Equal(t, schedulerRows, words(logbook(t, "events", dir)))
}

func TestForTakesTheShortNameOfACRD(t *testing.T) {
	dir := imported(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec: {group: example.com, scope: Namespaced, names: {plural: gadgets, kind: Gadget, shortNames: [gd]}, versions: [{name: v1, served: true, storage: true}]}
---
{apiVersion: v1, kind: Event, metadata: {name: a}, involvedObject: {apiVersion: example.com/v1, kind: Gadget, name: g}, source: {component: kubelet}}
`)
	assert.Contains(t, logbook(t, "events", dir, "--for", "gd/g"), "Gadget/g")
	assert.Equal(t, "event/a\n", logbook(t, "get", dir, "events", "--field-selector", "source=kubelet", "-o", "name"))
}

func TestWideTellsTwoPodsOfOneNameApart(t *testing.T) {
	dir := build(t, func(db *store.DB) {
		east, west := event("a", "web", "BackOff", "Warning", longAgo), event("b", "web", "BackOff", "Warning", longAgo)
		east.Labels, east.InvolvedObject.UID, east.Source = map[string]string{mirror.SourceLabel: "east"}, "one", corev1.EventSource{Component: "kubelet", Host: "n1"}
		west.Labels, west.InvolvedObject.UID, west.ReportingController = map[string]string{mirror.SourceLabel: "west"}, "two", "example.com/prober"
		events := must(series.New(db, series.Config{})).Core()
		must(events.Create(t.Context(), east))
		must(events.Create(t.Context(), west))
	})
	assert.Equal(t, []string{
		"LAST SEEN FIRST SEEN SOURCE TYPE REASON OBJECT UID REPORTER COUNT MESSAGE",
		"2020-03-02T09:00:00Z 2020-03-02T09:00:00Z east Warning BackOff Pod/web one kubelet, n1 2 about web",
		"2020-03-02T09:00:00Z 2020-03-02T09:00:00Z west Warning BackOff Pod/web two example.com/prober 2 about web",
	}, words(logbook(t, "events", dir, "-n", "prod", "-o", "wide")))
}

// archive mirrors a source in which obj is created and then deleted.
func archive[T interface {
	runtime.Object
	metav1.Object
}](t *testing.T, db *store.DB, resource store.Resource[T], emptyList runtime.Object, obj T) {
	t.Helper()
	changes := watch.NewFakeWithChanSize(2, false)
	obj.SetResourceVersion("2")
	changes.Add(obj.DeepCopyObject())
	obj.SetResourceVersion("3")
	changes.Delete(obj)

	m := must(mirror.NewArchive(db, resource, mirror.Retention{}))
	require.NoError(t, m.Follow(mirror.Source{Name: "east", ListerWatcher: &cache.ListWatch{
		ListWithContextFunc:  func(context.Context, metav1.ListOptions) (runtime.Object, error) { return emptyList, nil },
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return changes, nil },
	}}))
	require.Eventually(t, func() bool {
		return len(must(m.Collection().List(t.Context(), "", metav1.ListOptions{LabelSelector: mirror.DeletedLabel})).Items) == 1
	}, time.Minute, time.Millisecond)
}

func TestOwnedFindsWhatAnArchiveKeptOfDeletedObjects(t *testing.T) {
	dir := build(t, func(db *store.DB) {
		set, pod, listed := &appsv1.ReplicaSet{ObjectMeta: named("prod", "web-1")}, &corev1.Pod{ObjectMeta: named("prod", "web-1-a")}, metav1.ListMeta{ResourceVersion: "1"}
		set.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: "web", UID: "uid-web"}}
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: set.Name, UID: set.UID}}
		archive(t, db, store.Resource[*appsv1.ReplicaSet]{APIVersion: "apps/v1", Name: "replicasets"}, &appsv1.ReplicaSetList{ListMeta: listed}, set)
		archive(t, db, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "pods"}, &corev1.PodList{ListMeta: listed}, pod)

		e := event("a", pod.Name, "BackOff", "Warning", longAgo)
		e.Labels, e.InvolvedObject.UID = map[string]string{mirror.SourceLabel: "east"}, pod.UID
		must(must(series.New(db, series.Config{})).Core().Create(t.Context(), e))
	})
	logbook(t, "compact", dir)

	const query = "events -n prod --for deploy/web"
	assert.Empty(t, logbook(t, on(dir, query)...))
	assert.Contains(t, logbook(t, on(dir, query+" --owned")...), "Pod/web-1-a")
	page := logbook(t, on(dir, query+" --owned -o html")...)
	assert.Equal(t, 1, strings.Count(page, `"name":"Pod/web-1-a"`), "its Events and its changes share a lane, under the name it has in the source")
	assert.Equal(t, 2, strings.Count(page, `"kind":"Deleted"`))
}
