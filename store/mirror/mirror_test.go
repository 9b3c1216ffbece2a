package mirror_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/mirror"
)

func TestSourcesWithTheSameNamesStayApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east, west := newCluster(t, "east"), newCluster(t, "west")
		east.set("web", "of east")
		east.set("west.web", "of east too")
		original := west.set("web", "of west")
		m := newMirror(t, openDB(t), east.source(), west.opaqueSource())

		assert.Equal(t, map[string]string{"east.web": "of east", "east.west.web": "of east too", "west.web": "of west"}, values(t, m))
		selected := all(t, m, metav1.ListOptions{LabelSelector: mirror.SourceLabel + "=west"})
		require.Len(t, selected, 1)
		assert.Equal(t, mirror.Origin{Source: "west", Name: "web", ResourceVersion: pack(original.ResourceVersion)}, mirror.OriginOf(selected[0]))
		assert.Equal(t, original.UID, selected[0].UID)
		assert.Regexp(t, `^\d+$`, selected[0].ResourceVersion)
		assert.Len(t, all(t, m, metav1.ListOptions{FieldSelector: "origin.name=web"}), 2)

		east.delete("web")
		settle()
		assert.Equal(t, map[string]string{"east.west.web": "of east too", "west.web": "of west"}, values(t, m))
	})
}

func TestEachChangeOfAWatchIsOneLocalChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east := newCluster(t, "east")
		m := newMirror(t, openDB(t), east.source())
		release := east.HoldWatches(watches) // so that they come in one burst
		east.set("a", "1")
		east.set("a", "2")
		east.set("b", "1")
		east.delete("a")
		last := east.set("a", "3")
		release()
		settle()
		assert.Equal(t, []string{"ADDED east.a=1", "MODIFIED east.a=2", "ADDED east.b=1", "DELETED east.a=2", "ADDED east.a=3"}, history(t, m, ""))
		assert.Equal(t, last.ResourceVersion, statusOf(t, m, "east").ResourceVersion)
	})
}

func TestARelistWritesOnlyDifferences(t *testing.T) {
	tier.SkipIfShort(t)
	synctest.Test(t, func(t *testing.T) {
		var seed []runtime.Object
		for i := range 1100 {
			seed = append(seed, configMap(fmt.Sprint("c", i), "1"))
		}
		east, db := newCluster(t, "east", fake.WithObjects(seed...)), openDB(t)
		m := newMirror(t, db, east.opaqueSource())
		assert.Equal(t, 3, east.pagesServed())

		before := head(db)
		east.unseen(func() {})
		settle()
		assert.EqualValues(t, 2, statusOf(t, m, "east").Lists)
		assert.Equal(t, 6, east.pagesServed())
		assert.Equal(t, before, head(db), "nothing had changed")

		east.unseen(func() {
			east.set("c1", "2")
			east.delete("c2")
			east.delete("c999")
			east.set("c999", "again")
			east.set("new", "1")
		})
		settle()
		assert.Equal(t, []string{
			"MODIFIED east.c1=2", "DELETED east.c999=1", "ADDED east.c999=again", "ADDED east.new=1", "DELETED east.c2=1",
		}, history(t, m, before))
	})
}

func TestAListThatExpiresHalfwayDeletesNothingAndBeginsAgain(t *testing.T) {
	tier.SkipIfShort(t)
	synctest.Test(t, func(t *testing.T) {
		var seed []runtime.Object
		for i := range 600 {
			seed = append(seed, configMap(fmt.Sprint("c", i), "1"))
		}
		east, db := newCluster(t, "east", fake.WithObjects(seed...)), openDB(t)
		m := newMirror(t, db, east.source())
		before := head(db)

		east.Inject(fake.Fault{Match: lists, Times: 1, Delay: time.Millisecond})
		east.Inject(fake.Fault{Match: lists, Times: 1, Err: apierrors.NewResourceExpired("the token is too old")})
		east.unseen(func() { east.delete("c0") })
		settle()
		assert.EqualValues(t, 3, statusOf(t, m, "east").Lists)
		assert.Equal(t, []string{"DELETED east.c0=1"}, history(t, m, before))
	})
}

func TestARestartResumesWithNoList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east, dir := newCluster(t, "east"), newDir(t)
		east.set("a", "1")
		db := openDir(t, dir)
		newMirror(t, db, east.opaqueSource())
		require.NoError(t, db.Close())

		east.set("a", "2")
		east.delete("a")
		db = openDir(t, dir)
		m := newMirror(t, db)
		assert.Equal(t, mirror.Stopped, statusOf(t, m, "east").State)
		follow(t, m, east.opaqueSource())
		settle()
		assert.Equal(t, []string{"ADDED east.a=1", "MODIFIED east.a=2", "DELETED east.a=2"}, history(t, m, ""))
		assert.Equal(t, 1, east.pagesServed())
	})
}

func TestBookmarksKeepAQuietSourceResumable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east, db := newCluster(t, "east"), openDB(t)
		m := newMirror(t, db, east.source())
		other, err := east.client.CoreV1().Secrets("ns").Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}}, metav1.CreateOptions{})
		require.NoError(t, err)
		pass(time.Hour)

		status := statusOf(t, m, "east")
		assert.Equal(t, other.ResourceVersion, status.ResourceVersion)
		assert.WithinDuration(t, time.Now(), status.Advanced, 2*time.Minute)
		assert.EqualValues(t, 1, status.Lists)
		assert.Zero(t, status.Failures)
		assert.Greater(t, len(east.Requests(watches)), 5, "watches time out")
		assert.Equal(t, "1", head(db))
	})
}

func TestASourceThatIsDownHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east, west, stuck := newCluster(t, "east"), newCluster(t, "west"), newCluster(t, "stuck")
		west.set("a", "1")
		m := newMirror(t, openDB(t), east.source(), west.source())
		local, err := m.Collection().Watch(t.Context(), "", metav1.ListOptions{})
		require.NoError(t, err)
		defer local.Stop()
		next := func() string { return (<-local.ResultChan()).Object.(*corev1.ConfigMap).Name }
		assert.Equal(t, "west.a", next())

		stuck.Inject(fake.Fault{Delay: 24 * time.Hour})
		require.NoError(t, m.Follow(stuck.source()))
		mend := west.Inject(fake.Fault{Match: fake.Match{UserAgent: mirrorAgent}, Err: errors.New("no route to west")})
		west.CutWatches(watches)
		west.set("b", "1")
		east.set("c", "1")
		assert.Equal(t, "east.c", next())

		pass(10 * time.Minute)
		status := statusOf(t, m, "west")
		assert.Equal(t, mirror.Retrying, status.State)
		assert.ErrorContains(t, status.Err, "no route to west")
		assert.InDelta(t, 26, status.Failures, 4, "eight short pauses, and then 30 to 38 seconds each")
		assert.Contains(t, values(t, m), "west.a")

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err = m.WaitForSync(ctx)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, `source "stuck" is not in sync`)

		mend()
		assert.Equal(t, "west.b", next())
		synctest.Wait()
		status = statusOf(t, m, "west")
		assert.Equal(t, mirror.Watching, status.State)
		assert.NoError(t, status.Err)
		assert.EqualValues(t, 1, status.Lists)
	})
}

func TestUnfollowKeepsAndPurgeDeletes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east, eastern := newCluster(t, "east"), newCluster(t, "east-2")
		east.set("a", "1")
		eastern.set("a", "1")
		m := newMirror(t, openDB(t), east.source(), eastern.source())

		m.Unfollow("east")
		m.Unfollow("never followed")
		east.set("a", "2")
		settle()
		assert.Equal(t, mirror.Stopped, statusOf(t, m, "east").State)
		assert.Equal(t, "1", values(t, m)["east.a"])

		follow(t, m, east.source())
		settle()
		assert.Equal(t, "2", values(t, m)["east.a"])
		assert.Equal(t, 1, east.pagesServed())

		require.NoError(t, m.Purge(t.Context(), "east"))
		assert.Equal(t, map[string]string{"east-2.a": "1"}, values(t, m))
		assert.Len(t, m.Status(), 1)

		follow(t, m, east.source())
		assert.Equal(t, "2", values(t, m)["east.a"])
	})
}

func TestAChangeOfFilterListsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east := newCluster(t, "east")
		labelled, elsewhere := configMap("labelled", "1"), configMap("elsewhere", "1")
		labelled.Labels, elsewhere.Namespace = map[string]string{"tier": "web"}, "other"
		east.put(labelled)
		east.put(elsewhere)
		east.set("plain", "1")
		m := newMirror(t, openDB(t))
		refollow := func(narrow func(*mirror.Source)) map[string]string {
			source := east.source()
			narrow(&source)
			m.Unfollow("east")
			follow(t, m, source)
			return values(t, m)
		}
		assert.Equal(t, map[string]string{"east.elsewhere": "1"}, refollow(func(s *mirror.Source) { s.Namespace = "other" }))
		assert.Equal(t, map[string]string{"east.plain": "1"}, refollow(func(s *mirror.Source) { s.FieldSelector = "metadata.name=plain" }))
		assert.Equal(t, map[string]string{"east.labelled": "1"}, refollow(func(s *mirror.Source) { s.LabelSelector = "tier=web" }))

		east.set("labelled", "no longer")
		settle()
		assert.Empty(t, values(t, m))
	})
}

func TestARebuiltClusterIsListedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, rebuilt := newCluster(t, "east"), newCluster(t, "east")
		for i := range 20 {
			old.set("a", fmt.Sprint(i))
		}
		rebuilt.set("b", "1")
		m := newMirror(t, openDB(t), old.source())
		m.Unfollow("east")
		follow(t, m, rebuilt.source())
		pass(time.Minute)
		assert.Equal(t, map[string]string{"east.b": "1"}, values(t, m))
	})
}

func TestWhatCannotBeStoredIsSkippedAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east, large := newCluster(t, "east"), strings.Repeat("x", 5000)
		east.set("a", "1")
		east.set("b", large)
		east.set("c", "1")
		east.set("taken", "1")
		m := newMirror(t, openDB(t, store.WithObjectLimit(2000)))
		_, err := m.Collection().Create(t.Context(), configMap("east.taken", "local"))
		require.NoError(t, err)
		follow(t, m, east.source())

		east.set("a", large)
		east.set("c", "2")
		east.delete("taken")
		settle()
		assert.Equal(t, map[string]string{"east.a": "1", "east.c": "2", "east.taken": "local"}, values(t, m))
		assert.EqualValues(t, 3, statusOf(t, m, "east").Skipped)
	})
}

func TestAFullStoreLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east, db, large := newCluster(t, "east"), openDB(t, store.WithSizeLimit(50_000)), strings.Repeat("x", 30_000)
		m := newMirror(t, db, east.source())
		_, err := m.Collection().Create(t.Context(), configMap("ballast", large))
		require.NoError(t, err)
		east.set("a", large)
		settle()
		assert.ErrorIs(t, statusOf(t, m, "east").Err, store.ErrFull)

		_, err = m.Collection().Delete(t.Context(), "ns", "ballast", nil)
		require.NoError(t, err)
		require.NoError(t, db.Compact(t.Context(), head(db)))
		pass(time.Minute)
		assert.Equal(t, map[string]string{"east.a": large}, values(t, m))
	})
}

type widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Size              int `json:"size"`
}

func (w *widget) DeepCopyObject() runtime.Object {
	return &widget{w.TypeMeta, *w.DeepCopy(), w.Size}
}

const widgets = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {plural: widgets, kind: Widget}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: good}, size: 3}
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: odd}, size: large}
`

func TestCustomResources(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east := newCluster(t, "east", fake.WithYAML(widgets))

		typed, err := mirror.New(openDB(t), store.Resource[*widget]{APIVersion: "example.com/v1", Name: "widgets", Kind: "Widget", ClusterScoped: true})
		require.NoError(t, err)
		follow(t, typed, east.source())
		good, err := typed.Collection().Get(t.Context(), "", "east.good")
		require.NoError(t, err)
		assert.Equal(t, 3, good.Size)
		assert.EqualValues(t, 1, statusOf(t, typed, "east").Skipped)

		db := openDB(t)
		untyped, err := mirror.New(db, store.Resource[*unstructured.Unstructured]{APIVersion: "example.com/v1", Name: "widgets", Kind: "Widget", ClusterScoped: true})
		require.NoError(t, err)
		follow(t, untyped, east.source())
		assert.Len(t, all(t, untyped, metav1.ListOptions{LabelSelector: mirror.SourceLabel + "=east"}), 2)
		before := head(db)
		east.unseen(func() {})
		settle()
		assert.EqualValues(t, 2, statusOf(t, untyped, "east").Lists)
		assert.Equal(t, before, head(db))
	})
}

func TestTheObjectsOfASourceAreNotAltered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := configMap("a", "1")
		shared.ResourceVersion, shared.Labels, shared.Annotations = "v1", map[string]string{"k": "v"}, map[string]string{"k": "v"}
		before := shared.DeepCopy()
		m := newMirror(t, openDB(t), sending(watch.Event{Type: watch.Added, Object: shared}))
		synctest.Wait()
		assert.Equal(t, map[string]string{"odd.a": "1"}, values(t, m))
		assert.Equal(t, before, shared)
	})
}

func TestPurgeMakesRoomInAFullStore(t *testing.T) {
	east, dir := newCluster(t, "east"), newDir(t)
	east.set("a", strings.Repeat("x", 5000))
	db := openDir(t, dir)
	newMirror(t, db, east.source())
	require.NoError(t, db.Close())

	db = openDir(t, dir, store.WithSizeLimit(1000))
	m := newMirror(t, db)
	require.NoError(t, m.Purge(t.Context(), "east"))
	assert.Empty(t, values(t, m))
}
