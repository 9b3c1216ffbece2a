package fake_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"

	"github.com/logbook/logbook/store/fake"
)

func TestAFaultAppliesOnlyToWhatItMatches(t *testing.T) {
	f := start(t)
	f.Inject(fake.Fault{Match: fake.Match{Verb: "create", Resource: "configmaps", Name: "b"}, Times: 2, Err: apierrors.NewServiceUnavailable("later")})
	f.put("a")
	must(f.pods.Create(f.ctx, &corev1.Pod{ObjectMeta: named("b")}, create))
	for range 2 {
		assert.Equal(t, 503, codeOf(failure(f.configMaps.Create(f.ctx, &corev1.ConfigMap{ObjectMeta: named("b")}, create))))
		assert.Equal(t, []string{"a"}, f.left())
	}
	f.put("b")
}

func TestAFaultCanSingleOutAClient(t *testing.T) {
	f := start(t)
	config := f.Config()
	config.UserAgent = "controller"
	pods := kubernetes.NewForConfigOrDie(config).CoreV1().Pods("default")

	unplugged := errors.New("unplugged")
	stop := f.Inject(fake.Fault{Match: fake.Match{UserAgent: "controller"}, Err: unplugged})
	assert.ErrorIs(t, failure(pods.List(f.ctx, all)), unplugged)
	assert.NoError(t, failure(f.pods.List(f.ctx, all)))
	stop()
	assert.NoError(t, failure(pods.List(f.ctx, all)))
}

func TestADelayYieldsToTheClientsDeadline(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.Inject(fake.Fault{Match: fake.Match{Verb: "create"}, Delay: time.Minute})
		began := time.Now()
		f.put("slow")
		assert.Equal(t, time.Minute, time.Since(began))

		hasty, cancel := context.WithTimeout(f.ctx, time.Second)
		defer cancel()
		assert.ErrorIs(t, failure(f.configMaps.Create(hasty, &corev1.ConfigMap{ObjectMeta: named("lost")}, create)), context.DeadlineExceeded)
		assert.Equal(t, []string{"slow"}, f.left())
	})
}

func TestAConflictWaitsForAWrite(t *testing.T) {
	f := start(t)
	f.ConflictOnce(fake.Match{Name: "c"})
	f.put("c")
	must(f.configMaps.Get(f.ctx, "c", get))
	assert.True(t, apierrors.IsConflict(f.configMaps.Delete(f.ctx, "c", remove)))
	assert.NoError(t, f.configMaps.Delete(f.ctx, "c", remove))
}

func TestHeldEventsComeAfterReleaseAndNeverAfterACut(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		held, free := must(f.configMaps.Watch(f.ctx, all)), must(f.pods.Watch(f.ctx, all))
		defer free.Stop()
		configMaps := fake.Match{Resource: "configmaps"}
		release := f.HoldWatches(configMaps)
		f.put("a")
		f.put("b")
		must(f.pods.Create(f.ctx, &corev1.Pod{ObjectMeta: named("p")}, create))
		assert.Empty(t, delivered(held))
		assert.Equal(t, []string{"ADDED p"}, delivered(free))
		release()
		assert.Equal(t, []string{"ADDED a", "ADDED b"}, delivered(held))

		f.HoldWatches(configMaps)
		f.put("c")
		assert.Equal(t, 1, f.CutWatches(configMaps))
		assert.Equal(t, []string{"closed"}, delivered(held))
		assert.Empty(t, delivered(free))
	})
}

func TestExpiredHistoryEndsNoOpenWatch(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		from := metav1.ListOptions{ResourceVersion: f.put("a").ResourceVersion}
		open := must(f.configMaps.Watch(f.ctx, from))
		defer open.Stop()
		synctest.Wait()
		f.ExpireHistory()
		f.put("b")
		assert.Equal(t, []string{"ADDED b"}, delivered(open))
		assert.Equal(t, []string{"ERROR 410", "closed"}, delivered(must(f.configMaps.Watch(f.ctx, from))))
	})
}

func TestRequestsAreRecorded(t *testing.T) {
	f := start(t)
	pod := must(f.pods.Create(f.ctx, &corev1.Pod{ObjectMeta: named("web"), Spec: corev1.PodSpec{Hostname: "h"}}, create))
	must(f.pods.UpdateStatus(f.ctx, pod, update))
	must(f.client.CoreV1().Nodes().List(f.ctx, metav1.ListOptions{LabelSelector: "a=b"}))
	assert.Error(t, failure(f.pods.Patch(f.ctx, "gone", types.MergePatchType, []byte(holdIt), metav1.PatchOptions{})))
	must(f.client.Discovery().ServerGroups())

	requests := f.Requests(fake.Match{})
	require.Equal(t, "[create pods default/web update pods/status default/web list nodes patch pods default/gone]", fmt.Sprint(requests))
	assert.Contains(t, string(requests[0].Body), `"hostname":"h"`)
	assert.Equal(t, "a=b", requests[2].Query.Get("labelSelector"))
	assert.Equal(t, []any{types.MergePatchType, holdIt, 404}, []any{requests[3].PatchType, string(requests[3].Body), requests[3].Code})
	assert.Len(t, f.Requests(fake.Match{Resource: "pods"}), 2)

	f.ClearRequests()
	assert.Empty(t, f.Requests(fake.Match{}))
}

// errorRecorder is a test that keeps its errors.
type errorRecorder struct {
	testing.TB
	errors []string
}

func (c *errorRecorder) Error(args ...any) {
	c.errors = append(c.errors, fmt.Sprint(args...))
}

func TestAnImpossibleMatchFailsTheTest(t *testing.T) {
	spy := &errorRecorder{TB: t}
	cluster := fake.New(spy)
	cluster.Requests(fake.Match{Verb: "apply"})
	cluster.ConflictOnce(fake.Match{Resource: "Pod"})
	cluster.Inject(fake.Fault{})
	require.Len(t, spy.errors, 3)
	for i, cause := range []string{`"apply"`, `"Pod"`, "needs a Delay or an Err"} {
		assert.Contains(t, spy.errors[i], cause)
	}
}

func TestAnInformerOutlastsFaultsInABubble(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.Inject(fake.Fault{Times: 4, Err: apierrors.NewServiceUnavailable("down")})
		factory, began := informers.NewSharedInformerFactory(f.client, 0), time.Now()
		factory.Core().V1().Pods().Informer()
		startInformers(t, factory)
		assert.Less(t, time.Since(began), time.Minute)
	})
}
