package fake_test

import (
	"bytes"
	"log"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clientfake "k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/logbook/logbook/store/fake"
)

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// captureLog collects what slog's default logger writes until the test ends.
func captureLog(t *testing.T) *logBuffer {
	captured, previous := &logBuffer{}, log.Writer()
	log.SetOutput(captured)
	t.Cleanup(func() { log.SetOutput(previous) })
	return captured
}

// brokenClock panics while it is broken, but only when the fake's server calls it:
// the store's own calls are for the store's tests.
type brokenClock struct {
	broken atomic.Bool
}

func (c *brokenClock) Now() time.Time {
	if c.broken.Load() && bytes.Contains(debug.Stack(), []byte("(*Server).now(")) {
		panic("the clock is broken")
	}
	return time.Now()
}

func (*brokenClock) After(d time.Duration) <-chan time.Time {
	return time.After(d)
}

func TestAPanicInAnAdmissionHookIsA500AndIsLogged(t *testing.T) {
	logged := captureLog(t)
	f := start(t, fake.WithAdmission(func(obj, _ *corev1.ConfigMap) error {
		if obj.Data["panic"] != "" {
			panic("the hook is broken")
		}
		return nil
	}))
	f.put("c")
	bad := func(name string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: named(name), Data: map[string]string{"panic": "yes"}}
	}
	for _, err := range []error{
		failure(f.configMaps.Create(f.ctx, bad("d"), create)),
		failure(f.configMaps.Update(f.ctx, bad("c"), update)),
		failure(f.configMaps.Patch(f.ctx, "c", types.MergePatchType, []byte(`{"data":{"panic":"yes"}}`), metav1.PatchOptions{})),
		f.Seed(bad("e")),
	} {
		assert.Equal(t, 500, codeOf(err))
		assert.ErrorContains(t, err, "the hook is broken")
	}
	assert.Regexp(t, `recovered from a panic.*panics_test.go.*the hook is broken`, logged.String())
	assert.Empty(t, f.patch("c", holdIt).Data)
	assert.Equal(t, []string{"c"}, f.left())
}

func TestAPanicInTheClockFailsOnlyTheRequest(t *testing.T) {
	clock := &brokenClock{}
	f := start(t, fake.WithClock(clock))
	f.put("c")
	f.patch("c", holdIt)

	clock.broken.Store(true)
	for name, err := range map[string]error{
		"create":            failure(f.configMaps.Create(f.ctx, &corev1.ConfigMap{ObjectMeta: named("d")}, create)),
		"delete":            f.configMaps.Delete(f.ctx, "c", remove),
		"delete collection": f.configMaps.DeleteCollection(f.ctx, remove, all),
	} {
		assert.Equal(t, 500, codeOf(err), name)
		assert.ErrorContains(t, err, "the clock is broken", name)
	}

	clock.broken.Store(false)
	require.NoError(t, f.configMaps.DeleteCollection(f.ctx, remove, all))
	assert.NotNil(t, must(f.configMaps.Get(f.ctx, "c", get)).DeletionTimestamp)
}

func TestGarbageCollectionReportsAPanicAndResumes(t *testing.T) {
	for name, wait := range map[string]func(*fixture){
		"by itself":   func(*fixture) { time.Sleep(time.Minute) },
		"on WaitIdle": func(f *fixture) { require.NoError(f.t, f.WaitIdle(f.ctx)) },
	} {
		t.Run(name, func(t *testing.T) {
			logged, clock := captureLog(t), &brokenClock{}
			inBubble(t, func(t *testing.T, f *fixture) {
				doomed, kept := f.put("doomed"), f.put("kept")
				f.put("child", doomed, kept)
				clock.broken.Store(true)
				require.NoError(t, f.configMaps.Delete(f.ctx, "doomed", remove))
				assert.ErrorContains(t, f.WaitIdle(f.ctx), "the clock is broken")
				assert.Regexp(t, `garbage collection failed.*configmaps default/child`, logged.String())

				synctest.Wait()
				clock.broken.Store(false)
				wait(f)
				assert.Len(t, must(f.configMaps.Get(f.ctx, "child", get)).OwnerReferences, 1)
			}, fake.WithClock(clock), fake.WithGarbageCollection())
		})
	}
}

// client-go runs a reactor in its caller's goroutine, with or without a cluster behind it.
func TestAPanicInAReactorReachesItsCallerAndLeavesTheClusterWorking(t *testing.T) {
	f, clientset := start(t), clientfake.NewClientset()
	require.NoError(t, f.BackClientset(clientset))
	clientset.PrependReactor("delete", "*", func(clienttesting.Action) (bool, runtime.Object, error) { panic("the reactor is broken") })
	configMaps := clientset.CoreV1().ConfigMaps("default")

	assert.PanicsWithValue(t, "the reactor is broken", func() { _ = configMaps.Delete(f.ctx, "c", remove) })
	must(configMaps.Create(f.ctx, &corev1.ConfigMap{ObjectMeta: named("c")}, create))
	assert.Equal(t, []string{"c"}, f.left())
}
