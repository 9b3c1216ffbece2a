package bench_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/bench"
)

func tiny(t *testing.T, workloads ...string) bench.Config {
	return bench.Config{Objects: 1100, Creators: []int{1, 4}, Writers: 4, Watchers: 5, Duration: 40 * time.Millisecond, Workloads: workloads, Dir: t.TempDir()}
}

// The tests of bench/peers run the workloads on the other backends.
func TestEachWorkloadPassesOnLogbook(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for make test-short")
	}
	kinds := []bench.Kind{bench.Events()}
	if os.Getenv("LOGBOOK_SOAK") != "" {
		kinds = append(kinds, bench.Pods())
	}
	for _, kind := range kinds {
		config := tiny(t)
		config.Kind, config.Duration = kind, 200*time.Millisecond
		results, err := bench.Run(t.Context(), bench.Logbook(), config)
		require.NoError(t, err)
		assert.Len(t, results, 31)
		for _, result := range results {
			assert.Empty(t, result.Failure, result.Row)
			assert.Positive(t, result.Value, result.Row)
		}
		left, err := os.ReadDir(config.Dir)
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}

// faulty is Logbook with a fault planted in it.
type faulty struct {
	storage.Interface
	list   func(*storage.ListOptions) (after func(*corev1.EventList))
	events func(n int, event watch.Event) []watch.Event
	forget bool // every tenth write
	writes *atomic.Int64
}

func (f faulty) backend() bench.Backend {
	b := bench.Logbook()
	b.Open = func(ctx context.Context, dir string, r bench.Resource) (_ storage.Interface, stop func() error, err error) {
		f.writes = new(atomic.Int64)
		f.Interface, stop, err = bench.Logbook().Open(ctx, dir, r)
		return f, stop, err
	}
	return b
}

func (f faulty) GetList(ctx context.Context, key string, options storage.ListOptions, out runtime.Object) error {
	if f.list != nil {
		defer f.list(&options)(out.(*corev1.EventList))
	}
	return f.Interface.GetList(ctx, key, options, out)
}

func (f faulty) GuaranteedUpdate(
	ctx context.Context, key string, out runtime.Object, _ bool, _ *storage.Preconditions, update storage.UpdateFunc, _ runtime.Object,
) error {
	if f.forget && f.writes.Add(1)%10 == 1 {
		err := f.Get(ctx, key, storage.GetOptions{}, out)
		_, _, updateErr := update(out, storage.ResponseMeta{})
		return errors.Join(err, updateErr)
	}
	return f.Interface.GuaranteedUpdate(ctx, key, out, false, nil, update, nil)
}

func (f faulty) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	w, err := f.Interface.Watch(ctx, key, options)
	if err != nil || f.events == nil {
		return w, err
	}
	altered, n := make(chan watch.Event, 1000), 0
	go func() {
		defer close(altered)
		for event := range w.ResultChan() {
			for _, event := range f.events(n, event) {
				altered <- event
			}
			n++
		}
	}()
	return watch.MockWatcher{StopFunc: w.Stop, ResultChanFunc: func() <-chan watch.Event { return altered }}, nil
}

func TestAWrongAnswerFailsItsRow(t *testing.T) {
	short := faulty{list: func(*storage.ListOptions) func(*corev1.EventList) {
		return func(l *corev1.EventList) { l.Items = l.Items[:max(0, len(l.Items)-1)] }
	}}
	inexact := faulty{list: func(options *storage.ListOptions) func(*corev1.EventList) {
		options.ResourceVersion, options.ResourceVersionMatch = "", ""
		return func(*corev1.EventList) {}
	}}
	copiesOfFirst := func(copies int) faulty {
		return faulty{events: func(n int, event watch.Event) []watch.Event {
			if n == 0 {
				return slices.Repeat([]watch.Event{event}, copies)
			}
			return []watch.Event{event}
		}}
	}
	for _, test := range []struct {
		fault                  faulty
		workload, row, failure string
	}{
		{short, "create", "Create/writers=1", "were due"},
		{short, "reads", "List/all", "1099 items where 1100 were due"},
		{inexact, "reads", "List/exact", "updates made after its version"},
		{faulty{forget: true}, "update", "Update/writers=4", "are stored"},
		{short, "first-reads", "List/page=500/first", "499 items where 500 were due"},
		{faulty{forget: true}, "changing", "List/all/changed", "are stored"},
		{copiesOfFirst(0), "informers", "StreamingLists/informers=20", "1099 objects where 1100 were due"},
		{copiesOfFirst(0), "latency", "WriteToWatcher/p50", "lost an event"},
		{copiesOfFirst(0), "fanout", "FanOut/watchers=5", "lost an event"},
		{copiesOfFirst(2), "fanout", "FanOut/watchers=5", "a watch gave version 2 after 2"},
		{copiesOfFirst(2), "mixed", "Mixed/write-p99", "a watch gave version"},
	} {
		t.Run(test.workload+": "+test.failure, func(t *testing.T) {
			t.Parallel() // some wait for an event that never comes
			results, err := bench.Run(t.Context(), test.fault.backend(), tiny(t, test.workload))
			require.NoError(t, err)
			last := results[len(results)-1]
			assert.Equal(t, test.row, last.Row)
			assert.Contains(t, last.Failure, test.failure)
		})
	}
}

func TestABadConfigIsNamed(t *testing.T) {
	for message, config := range map[string]bench.Config{
		"a multiple of 100":        {Objects: 150},
		"must be positive":         {Creators: []int{0}},
		`no workload "sprint"`:     {Workloads: []string{"sprint"}},
		"needs each of its fields": {Kind: bench.Kind{Name: "widgets"}},
	} {
		_, err := bench.Run(t.Context(), bench.Logbook(), config)
		assert.ErrorContains(t, err, message)
	}
	_, err := bench.Run(t.Context(), bench.Backend{Name: "mine"}, bench.Config{})
	assert.ErrorContains(t, err, "an Open")
}
