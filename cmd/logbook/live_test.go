package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/admin"
	"github.com/logbook/logbook/store/series"
)

// serve is a program that has dir open until the test ends. Its clock stands at longAgo.
func serve(tb testing.TB, dir string) *store.DB {
	tb.Helper()
	db := must(store.Open(dir, store.WithClock(clocktesting.NewFakeClock(longAgo))))
	tb.Cleanup(func() { assert.NoError(tb, db.Close()) })
	require.NoError(tb, admin.Serve(db))
	return db
}

// syncBuffer is output that is read while it is written.
type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// watcher is a command with -w.
type watcher struct {
	stdout, stderr syncBuffer
	interrupt      func()
	exitCode       func() int
}

func startWatching(t *testing.T, args ...string) *watcher {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	exited := make(chan int, 1)
	w := &watcher{interrupt: cancel, exitCode: sync.OnceValue(func() int { return <-exited })}
	go func() { exited <- run(ctx, args, nil, &w.stdout, &w.stderr) }()
	t.Cleanup(func() { w.exitCode() })
	return w
}

func (w *watcher) await(t *testing.T, text string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Contains(c, w.stdout.String()+w.stderr.String(), text)
	}, time.Minute, 5*time.Millisecond)
}

func TestARunningDatabaseAnswersAsAStoppedOne(t *testing.T) {
	dir := fixture(t)
	lines := []string{"stats", "stats -o json", "export", "events -A -o html", "events -n prod --for pod/web --owned -o wide", "changes -o yaml --key-prefix /registry/pods"}
	for line := range strings.Lines(string(must(os.ReadFile("testdata/reading.txt")))) {
		if command, ok := strings.CutPrefix(line, "$ "); ok && command != "check\n" {
			lines = append(lines, command)
		}
	}
	// By the program's clock nothing is overdue.
	overdue := regexp.MustCompile(`, \d+ overdue|"overdue": \d+`)
	runAll := func() (results []result) {
		for _, line := range lines {
			r := try(t, on(dir, line)...)
			r.stdout = overdue.ReplaceAllString(r.stdout, "")
			results = append(results, r)
		}
		return results
	}

	stopped := runAll()
	serve(t, dir)
	try(t, "check", dir).failed(t, exitInUse, "in use")
	for i, running := range runAll() {
		assert.Equal(t, stopped[i], running, lines[i])
	}

	backup := filepath.Join(t.TempDir(), "backup")
	assert.Equal(t, "Backed up 6 objects, at version 10, to "+backup+".\n", logbook(t, "backup", dir, backup))
	assert.Equal(t, logbook(t, "changes", dir, "-o", "json"), logbook(t, "changes", backup, "-o", "json"))
	for _, line := range []string{"compact --to 99", "compact --to 6", "changes --since 5", "history pod web -n prod", "compact"} {
		assert.Equal(t, try(t, on(backup, line)...), try(t, on(dir, line)...), line)
	}
}

func TestWatching(t *testing.T) {
	ctx, dir := t.Context(), fixture(t)
	try(t, "get", dir, "pods", "-w").failed(t, exitFailed, "nothing to watch")
	try(t, "get", dir, "pods", "--output-watch-events").failed(t, exitUsage, "needs -w")
	try(t, "events", dir, "-w", "--summary").failed(t, exitUsage, "-w does not go with")

	db := serve(t, dir)
	pods := must(store.NewCollection(db, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "pods"}))
	table := startWatching(t, on(dir, "get pods -A -l app -w --output-watch-events")...)
	documents := startWatching(t, on(dir, "get pod/web -n prod -w -o yaml")...)
	changes := startWatching(t, on(dir, "changes --since 9 -w")...)
	events := startWatching(t, on(dir, "events -A --types Warning --limit 1 -w")...)
	for _, w := range []*watcher{table, documents, changes, events} {
		w.await(t, "prod")
	}

	must(pods.Modify(ctx, "prod", "web", func(p *corev1.Pod) error {
		p.Labels = nil
		return nil
	}))
	reported := must(series.New(db, series.Config{})).Core()
	must(reported.Create(ctx, event("d", "db", "Pulled", "Normal", longAgo)))
	must(reported.Create(ctx, event("e", "db", "Failed", "Warning", longAgo)))

	for w, want := range map[*watcher]string{
		table: `EVENT   NAMESPACE   NAME   VERSION   CREATED
ADDED   prod        web    5         2020-03-02T09:00:00Z
DELETED   prod        web    11        2020-03-02T09:00:00Z
`,
		changes: `VERSION   TIME                   CHANGE   NAMESPACE   OBJECT
10        2020-03-02T09:00:00Z   ADDED    prod        event/c
11        2020-03-02T09:00:00Z   MODIFIED   prod        pod/web
12        2020-03-02T09:00:00Z   ADDED      prod        event/d
13        2020-03-02T09:00:00Z   ADDED      prod        event/e
`,
		events: `LAST SEEN              NAMESPACE   TYPE      REASON    OBJECT    COUNT   MESSAGE
2020-03-02T08:59:00Z   prod        Warning   BackOff   Pod/web   2       about web
2020-03-02T09:00:00Z   prod        Warning   Failed    Pod/db    2       about db
`,
		documents: fmt.Sprint("---\n", logbook(t, on(dir, "get pod/web -n prod --at 10 -o yaml")...), "---\n", logbook(t, on(dir, "get pod/web -n prod -o yaml")...)),
	} {
		w.await(t, want)
		assert.Equal(t, want, w.stdout.String())
	}

	table.interrupt()
	assert.Equal(t, exitInterrupted, table.exitCode())
	require.NoError(t, db.Close())
	assert.Equal(t, exitFailed, changes.exitCode())
	assert.Contains(t, changes.stderr.String(), "the database is closed")
}
