package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/logbook/logbook/store"
)

const widgetJSON = `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":%q,"namespace":%q},"spec":{"color":%q}}`

// load is writers that create Widgets until they are stopped.
type load struct {
	stop func()

	mu           sync.Mutex
	acknowledged map[string]string // the version of each name
	times        []time.Time       // of those answers
	refusals     []string          // the answers that neither stored a Widget nor said to try again
}

// startLoad does without client-go's retries, whose pauses would hide when the server is back.
func (p *process) startLoad(t testing.TB, writers int, pause time.Duration) *load {
	client, err := rest.HTTPClientFor(p.config)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	l := &load{acknowledged: map[string]string{}, stop: func() { cancel(); running.Wait() }}
	t.Cleanup(l.stop)
	for writer := range writers {
		running.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				l.create(client, p.config.Host, fmt.Sprintf("w%d-%d", writer, i))
				time.Sleep(pause)
			}
		})
	}
	return l
}

func (l *load) create(client *http.Client, host, name string) {
	response, err := client.Post(host+"/apis/example.com/v1/namespaces/default/widgets", "application/json",
		strings.NewReader(fmt.Sprintf(widgetJSON, name, "default", "red")))
	if err != nil { // there is no server
		return
	}
	defer response.Body.Close()
	var body bytes.Buffer
	var created unstructured.Unstructured
	_, _ = body.ReadFrom(response.Body)

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case response.StatusCode == http.StatusCreated && created.UnmarshalJSON(body.Bytes()) == nil:
		l.acknowledged[name], l.times = created.GetResourceVersion(), append(l.times, time.Now())
	case response.Header.Get("Retry-After") == "":
		l.refusals = append(l.refusals, response.Status+" "+body.String())
	}
}

func (l *load) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.times)
}

func (l *load) awaitMore(t testing.TB, writes int) {
	t.Helper()
	want := l.count() + writes
	require.Eventually(t, func() bool { return l.count() >= want }, timeout, pollInterval)
}

// longestGap returns the longest time with no acknowledged write, since there were so many.
func (l *load) longestGap(since int) (longest time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := since; i < len(l.times); i++ {
		longest = max(longest, l.times[i].Sub(l.times[i-1]))
	}
	return longest
}

// rollout is a server under load, with informers on what the load writes.
type rollout struct {
	*process
	dir       string
	load      *load
	informers []*informer
}

func startRollout(t testing.TB, dir string, writers, informers int) *rollout {
	r := &rollout{process: start(t, dir), dir: dir}
	r.installWidgets(t)
	for range informers {
		r.informers = append(r.informers, r.startInformer(t, metav1.NamespaceDefault))
	}
	r.load = r.startLoad(t, writers, 20*time.Millisecond)
	r.awaitInformers(t)
	return r
}

// replace starts a new process, and then stops the old one.
func (r *rollout) replace(t testing.TB) {
	old := r.process
	r.process = launch(t, r.dir)
	r.awaitLog(t, "waiting for the database")
	require.NoError(t, old.cmd.Process.Signal(syscall.SIGTERM))
	r.awaitReady(t)
	require.Equal(t, old.config.Host, r.config.Host)
	require.NoError(t, old.cmd.Wait())
	r.awaitInformers(t)
}

// awaitInformers returns once each has a write that is newer than the call. client-go
// would list again after a watch that ended within a second with no event.
func (r *rollout) awaitInformers(t testing.TB) {
	r.load.awaitMore(t, 20)
	want := r.load.count()
	for _, i := range r.informers {
		require.Eventually(t, func() bool {
			cached, _ := i.widgets.List(labels.Everything())
			return len(cached) >= want
		}, timeout, pollInterval)
	}
}

// check stops the load, and compares what it was told with the server and the informers.
func (r *rollout) check(t testing.TB) {
	r.load.stop()
	assert.Empty(t, r.load.refusals)
	list, err := r.installWidgets(t).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	stored := map[string]string{}
	for _, widget := range list.Items {
		stored[widget.GetName()] = widget.GetResourceVersion()
	}
	assert.Subset(t, stored, r.load.acknowledged)

	for _, i := range r.informers {
		assert.EventuallyWithT(t, func(c *assert.CollectT) {
			objects, _ := i.widgets.List(labels.Everything())
			cached := map[string]string{}
			for _, obj := range objects {
				cached[obj.(metav1.Object).GetName()] = obj.(metav1.Object).GetResourceVersion()
			}
			assert.Equal(c, stored, cached)
		}, timeout, pollInterval)
		assert.EqualValues(t, 1, i.lists.Load())
	}
}

func TestARolloutLosesNoWriteAndNoInformerListsAgain(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for make test-short")
	}
	r := startRollout(t, t.TempDir(), 4, 3)
	r.replace(t)
	r.check(t)
}

// BenchmarkRollout reports the longest time between two acknowledged writes, across a change of process.
func BenchmarkRollout(b *testing.B) {
	for _, objects := range []int{0, 100_000} {
		b.Run(fmt.Sprint("objects=", objects), func(b *testing.B) {
			dir := b.TempDir()
			storeWidgets(b, dir, objects)
			r := startRollout(b, dir, 8, 10)
			var gaps []time.Duration
			for b.Loop() {
				since := r.load.count()
				r.replace(b)
				gaps = append(gaps, r.load.longestGap(since))
			}
			r.check(b)
			slices.Sort(gaps)
			b.ReportMetric(0, "ns/op") // which is mostly the informers' back-off
			b.ReportMetric(gaps[len(gaps)/2].Seconds(), "median-s-with-no-server")
			b.ReportMetric(slices.Max(gaps).Seconds(), "worst-s-with-no-server")
		})
	}
}

// storeWidgets generates Widgets of about 2 kB, in a namespace that the informers do not watch.
func storeWidgets(b *testing.B, dir string, n int) {
	db, err := store.Open(filepath.Join(dir, "db"))
	require.NoError(b, err)
	defer db.Close()
	widgets, err := store.NewCollection(db, store.Resource[*unstructured.Unstructured]{APIVersion: "example.com/v1", Kind: "Widget", Name: "widgets"})
	require.NoError(b, err)
	var widget unstructured.Unstructured
	require.NoError(b, widget.UnmarshalJSON(fmt.Appendf(nil, widgetJSON, "", "stock", strings.Repeat("red ", 450))))

	const batch = 1000
	for first := 0; first < n; first += batch {
		require.NoError(b, db.Transact(b.Context(), func(tx *store.Tx) (err error) {
			for i := first; i < first+batch && err == nil; i++ {
				widget.SetName(fmt.Sprint("stock-", i))
				_, err = widgets.In(tx).Create(&widget)
			}
			return err
		}))
	}
}
