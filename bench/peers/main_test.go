package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/bench"
)

// open returns a backend's storage once it is ready.
func open(t testing.TB, backend bench.Backend, kind bench.Kind) storage.Interface {
	s, stop, err := backend.Open(t.Context(), shortTempDir(t), bench.Resource{Kind: kind, History: time.Hour})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, stop()) })
	require.Eventually(t, func() bool { return s.ReadinessCheck() == nil }, time.Minute, time.Millisecond)
	return s
}

// shortTempDir has room in its path for a unix socket.
func shortTempDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "peers") //nolint:usetesting // its paths are too long
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	return dir
}

func TestEachBackendPassesEachCheck(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for make test-short")
	}
	duration := 150 * time.Millisecond
	if os.Getenv("LOGBOOK_SOAK") != "" {
		duration = time.Second
	}
	logbook, measured := bench.Logbook().Name, sets.New[string]()
	for _, backend := range backends() {
		if backend.Name == logbook { // package bench tests that one
			continue
		}
		config := bench.Config{Objects: 600, Watchers: 10, Duration: duration, Dir: shortTempDir(t)}
		results, err := bench.Run(t.Context(), backend, config)
		require.NoError(t, err)
		for _, result := range results {
			assert.Empty(t, result.Failure, "%s: %s", backend.Name, result.Row)
			measured.Insert(backend.Name + " " + strings.Replace(result.Row, "watchers=10", "watchers=1000", 1))
		}
	}
	for _, goal := range slices.Concat(goals, servedGoals()) {
		if goal.Backend == logbook { // like etcd, it runs every workload
			goal.Backend = etcdBackend.Name
		}
		assert.True(t, measured.Has(goal.Backend+" "+goal.Row), "nothing measures %+v", goal)
	}
}

func TestBothSidesOfTheFanOutShareTheirEncodings(t *testing.T) {
	for _, backend := range []bench.Backend{bench.Logbook(), cacherBackend} {
		s := open(t, backend, bench.Events())
		ctx := request.WithRequestInfo(t.Context(), &request.RequestInfo{Verb: "watch"})
		w, err := s.Watch(ctx, "/events/", storage.ListOptions{Recursive: true, ResourceVersion: "1", Predicate: storage.Everything})
		require.NoError(t, err)
		require.NoError(t, s.Create(ctx, "/events/ns/e", bench.Events().New("ns", "e", "p"), nil, 0))
		assert.Implements(t, (*runtime.CacheableObject)(nil), (<-w.ResultChan()).Object, backend.Name)
		w.Stop()
	}
}
