package fake_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// Each of these is a case that some other fake gets wrong.

func TestTheSecondOfTwoUpdatesFromOneVersionConflicts(t *testing.T) {
	f := start(t)
	f.put("x")
	first, second := must(f.configMaps.Get(f.ctx, "x", get)), must(f.configMaps.Get(f.ctx, "x", get))
	first.Data, second.Data = map[string]string{"by": "first"}, map[string]string{"by": "second"}

	assert.NoError(t, failure(f.configMaps.Update(f.ctx, first, update)))
	assert.True(t, apierrors.IsConflict(failure(f.configMaps.Update(f.ctx, second, update))))
	assert.Equal(t, first.Data, must(f.configMaps.Get(f.ctx, "x", get)).Data)
}

func TestFieldSelectors(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		onN1 := metav1.ListOptions{FieldSelector: "spec.nodeName=n1"}
		w := must(f.pods.Watch(f.ctx, onN1))
		defer w.Stop()
		for _, node := range []string{"n1", "n2"} {
			must(f.pods.Create(f.ctx, &corev1.Pod{ObjectMeta: named("on-" + node), Spec: corev1.PodSpec{NodeName: node}}, create))
		}
		assert.Equal(t, []string{"on-n1"}, namesIn(must(f.pods.List(f.ctx, onN1))))
		assert.Equal(t, []string{"ADDED on-n1"}, delivered(w))

		unknown := metav1.ListOptions{FieldSelector: "spec.colour=red"}
		assert.Equal(t, 400, codeOf(failure(f.pods.List(f.ctx, unknown))))
		assert.Equal(t, 400, codeOf(failure(f.pods.Watch(f.ctx, unknown))))
	})
}

func TestAGeneratedNameThatIsTakenIsDrawnAgain(t *testing.T) {
	generated := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "job-"}}
	sameSeed := start(t, fake.WithRandomSeed(7))
	first := must(sameSeed.configMaps.Create(t.Context(), generated, create)).Name
	second := must(sameSeed.configMaps.Create(t.Context(), generated, create)).Name

	f := start(t, fake.WithRandomSeed(7))
	f.put(first)
	assert.Equal(t, second, must(f.configMaps.Create(f.ctx, generated, create)).Name)
	assert.ElementsMatch(t, []string{first, second}, f.left())
}

func TestPagesExpire(t *testing.T) {
	f := start(t)
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		f.put(name)
	}
	page := must(f.configMaps.List(f.ctx, metav1.ListOptions{Limit: 2}))
	assert.Equal(t, []string{"a", "b"}, namesIn(page))
	page = must(f.configMaps.List(f.ctx, metav1.ListOptions{Limit: 2, Continue: page.Continue}))
	assert.Equal(t, []string{"c", "d"}, namesIn(page))

	f.ExpireHistory()
	assert.Equal(t, 410, codeOf(failure(f.configMaps.List(f.ctx, metav1.ListOptions{Limit: 2, Continue: page.Continue}))))
}

func TestSpecAndStatusAreWrittenApart(t *testing.T) {
	f := start(t)
	deployments := f.client.AppsV1().Deployments("default")
	d := must(deployments.Create(f.ctx, &appsv1.Deployment{ObjectMeta: named("web")}, create))
	state := func() []int64 { return []int64{int64(d.Spec.MinReadySeconds), int64(d.Status.Replicas), d.Generation} }

	d.Spec.MinReadySeconds, d.Status.Replicas = 5, 5
	d = must(deployments.Update(f.ctx, d, update))
	assert.Equal(t, []int64{5, 0, 2}, state())

	d.Spec.MinReadySeconds, d.Status.Replicas = 7, 7
	d = must(deployments.UpdateStatus(f.ctx, d, update))
	assert.Equal(t, []int64{5, 7, 2}, state())
}

func TestAFinalizerHoldsADeletion(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.put("x")
		w := must(f.configMaps.Watch(f.ctx, metav1.ListOptions{ResourceVersion: f.patch("x", holdIt).ResourceVersion}))
		defer w.Stop()

		require.NoError(t, f.configMaps.Delete(f.ctx, "x", remove))
		event := <-w.ResultChan()
		assert.Equal(t, watch.Modified, event.Type)
		assert.NotNil(t, event.Object.(*corev1.ConfigMap).DeletionTimestamp)

		f.patch("x", letItGo)
		assert.Equal(t, []string{"DELETED x"}, delivered(w))
	})
}

const holdIt, letItGo = `{"metadata":{"finalizers":["example.com/hold"]}}`, `{"metadata":{"finalizers":null}}`

func TestApplyOnAKindWithNoSchema(t *testing.T) {
	f := start(t, fake.WithScheme(gadgetScheme()))
	gadgets := f.dynamic.Resource(gadgetResource).Namespace("default")
	must(gadgets.Apply(f.ctx, "g", gadget(1), metav1.ApplyOptions{FieldManager: "m1"}))
	assert.Equal(t, 201, f.Requests(fake.Match{Verb: "patch"})[0].Code)

	_, err := gadgets.Apply(f.ctx, "g", gadget(2), metav1.ApplyOptions{FieldManager: "m2"})
	assert.True(t, apierrors.IsConflict(err))
	assert.ErrorContains(t, err, `conflict with "m1": .spec.size`)

	forced := must(gadgets.Apply(f.ctx, "g", gadget(2), metav1.ApplyOptions{FieldManager: "m2", Force: true}))
	for _, entry := range forced.GetManagedFields() {
		assert.Equal(t, entry.Manager == "m2", strings.Contains(entry.FieldsV1.String(), "f:size"), entry.Manager)
	}
	assert.Equal(t, map[string]any{"size": int64(2)}, forced.Object["spec"])
}

func TestAnInformerConvergesAfterAConflictAndA410(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		x := f.put("x")
		f.put("doomed")
		factory := informers.NewSharedInformerFactory(f.client, 0)
		cached := factory.Core().V1().ConfigMaps().Lister()
		startInformers(t, factory)
		time.Sleep(time.Minute) // a reflector relists anyway after a watch that was very short
		release := f.HoldWatches(fake.Match{})

		f.ConflictOnce(fake.Match{Resource: "configmaps"})
		changed := x.DeepCopy()
		changed.Data = map[string]string{"k": "v"}
		assert.True(t, apierrors.IsConflict(failure(f.configMaps.Update(f.ctx, changed, update))))
		assert.Equal(t, x, must(f.configMaps.Get(f.ctx, "x", get)))
		changed = must(f.configMaps.Update(f.ctx, changed, update))
		require.NoError(t, f.configMaps.Delete(f.ctx, "doomed", remove))
		synctest.Wait()
		assert.Len(t, must(cached.List(labels.Everything())), 2, "the informer is stale")

		f.ClearRequests()
		f.ExpireHistory()
		assert.Equal(t, 1, f.CutWatches(fake.Match{}))
		release()
		time.Sleep(time.Minute)

		assert.Equal(t, []*corev1.ConfigMap{changed}, must(cached.List(labels.Everything())))
		watches := f.Requests(fake.Match{Verb: "watch"})
		require.Len(t, watches, 2)
		assert.Equal(t, "true", watches[1].Query.Get("sendInitialEvents"), "the second is a relist")
	})
}

func TestAnEventExpiresInABubble(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		seen := make(chan string, 10)
		factory := informers.NewSharedInformerFactory(f.client, 0)
		must(factory.Core().V1().Events().Informer().AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc: func(any) { seen <- "add" }, DeleteFunc: func(any) { seen <- "delete" },
		}))
		startInformers(t, factory)

		must(f.client.CoreV1().Events("default").Create(f.ctx, &corev1.Event{ObjectMeta: named("e")}, create))
		time.Sleep(59 * time.Minute)
		require.Len(t, seen, 1)
		time.Sleep(2 * time.Minute)
		require.Len(t, seen, 2)
		assert.Equal(t, []string{"add", "delete"}, []string{<-seen, <-seen})
	})
}

func TestDependentsGoWithTheirLastOwner(t *testing.T) {
	f := start(t, fake.WithGarbageCollection())
	p, q := f.put("p"), f.put("q")
	f.put("c", p)
	f.put("d", p, q)

	require.NoError(t, f.configMaps.Delete(f.ctx, "p", remove))
	assert.Equal(t, []string{"d", "q"}, f.left())
	assert.Equal(t, []metav1.OwnerReference{referenceTo(q)}, must(f.configMaps.Get(f.ctx, "d", get)).OwnerReferences)
	require.NoError(t, f.configMaps.Delete(f.ctx, "q", remove))
	assert.Empty(t, f.left())
}

func TestOrphansStay(t *testing.T) {
	f := start(t, fake.WithGarbageCollection())
	f.put("c", f.put("p"))

	require.NoError(t, f.configMaps.Delete(f.ctx, "p", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}))
	assert.Equal(t, []string{"c"}, f.left())
	assert.Empty(t, must(f.configMaps.Get(f.ctx, "c", get)).OwnerReferences)
}

func TestANamespaceGoesWithAllItHolds(t *testing.T) {
	f := start(t, fake.WithGarbageCollection(), withWidgets)
	core, widgets := f.client.CoreV1(), f.dynamic.Resource(widgetResource)
	must(core.Pods("team").Create(f.ctx, &corev1.Pod{ObjectMeta: named("p"), Spec: corev1.PodSpec{NodeName: "n1"}}, create))
	must(core.Events("team").Create(f.ctx, &corev1.Event{ObjectMeta: named("e"), InvolvedObject: corev1.ObjectReference{Namespace: "team"}}, create))
	must(widgets.Namespace("team").Create(f.ctx, widget("w", "{}"), create))
	f.put("elsewhere")

	require.NoError(t, core.Namespaces().Delete(f.ctx, "team", remove))
	assert.Equal(t, []string{"elsewhere"}, f.left())
	assert.Empty(t, must(core.Pods("").List(f.ctx, all)).Items)
	assert.Empty(t, must(core.Events("").List(f.ctx, all)).Items)
	assert.Empty(t, must(widgets.List(f.ctx, all)).Items)
	assert.NoError(t, failure(core.Namespaces().Create(f.ctx, &corev1.Namespace{ObjectMeta: named("team")}, create)))
}

// It counts bytes allocated, which unlike time are the same in each run. bench/peers has the times.
func TestACreateCostsTheSameHoweverManyThereAre(t *testing.T) {
	batch, sizes := tier.Pick(50, 100, 500), tier.Pick([]int{100, 300}, []int{200, 1000}, []int{5_000, 40_000})
	var costs []float64
	for _, scheme := range []*runtime.Scheme{gadgetScheme(), clientscheme.Scheme} {
		f, made := start(t, fake.WithScheme(scheme)), 0
		fill := func(to int) {
			for ; made < to; made++ {
				f.put(fmt.Sprint("object-", made))
			}
		}
		for _, size := range sizes {
			fill(size - batch)
			costs = append(costs, float64(bytesAllocated(func() { fill(size) }))/float64(batch))
		}
	}
	assert.Less(t, slices.Max(costs)/slices.Min(costs), 1.25, "bytes for each create: %v", costs)
}
