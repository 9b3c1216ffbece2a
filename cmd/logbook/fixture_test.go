package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/series"
)

const asCommand = "LOGBOOK_TEST_AS_COMMAND"

// TestMain lets the test binary be the command, so that it can be signalled.
func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	m.Run()
}

// longAgo is when the fixture is written, so its Events are past their TTL.
var longAgo = time.Date(2020, 3, 2, 9, 0, 0, 0, time.UTC)

type result struct {
	code           int
	stdout, stderr string
}

func tryWith(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	var stdout, stderr strings.Builder
	code := run(t.Context(), args, strings.NewReader(stdin), &stdout, &stderr)
	return result{code, stdout.String(), stderr.String()}
}

func try(t *testing.T, args ...string) result {
	t.Helper()
	return tryWith(t, "", args...)
}

func (r result) succeeded(t *testing.T) string {
	t.Helper()
	require.Zero(t, r.code, r.stderr)
	return r.stdout
}

func (r result) failed(t *testing.T, code int, says string) {
	t.Helper()
	assert.Equal(t, code, r.code, r.stderr)
	assert.Contains(t, r.stderr, says)
}

func logbook(t *testing.T, args ...string) string {
	t.Helper()
	return try(t, args...).succeeded(t)
}

// on puts dir after the subcommand.
func on(dir, line string) []string {
	words := strings.Fields(line)
	return append([]string{words[0], dir}, words[1:]...)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func build(t *testing.T, fill func(*store.DB), options ...store.Option) (dir string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "db")
	db := must(store.Open(dir, options...))
	fill(db)
	require.NoError(t, db.Close())
	checkAtCleanup(t, dir)
	return dir
}

// checkAtCleanup makes every test that writes to dir a test for corruption too.
func checkAtCleanup(t *testing.T, dir string) {
	t.Helper()
	t.Cleanup(func() { assert.NoError(t, store.Check(context.Background(), dir), "the integrity of the files") })
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID("uid-" + name)}
}

func event(name, pod, reason, eventType string, last time.Time) *corev1.Event {
	return &corev1.Event{
		ObjectMeta: named("prod", name), InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: "prod", Name: pod},
		Type: eventType, Reason: reason, Message: "about " + pod, Count: 2, LastTimestamp: metav1.NewTime(last),
	}
}

// fixture returns a database at version 10, as a program left it.
func fixture(t *testing.T) (dir string) {
	t.Helper()
	ctx := t.Context()
	return build(t, func(db *store.DB) {
		pods := must(store.NewCollection(db, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "pods"}))
		nodes := must(store.NewCollection(db, store.Resource[*corev1.Node]{APIVersion: "v1", Name: "nodes", ClusterScoped: true}))
		events := must(series.New(db, series.Config{})).Core()

		must(nodes.Create(ctx, &corev1.Node{ObjectMeta: named("", "n1")}))
		must(pods.Create(ctx, &corev1.Pod{ObjectMeta: named("prod", "web")}))
		must(pods.Create(ctx, &corev1.Pod{ObjectMeta: named("default", "job")}))
		must(pods.Modify(ctx, "prod", "web", func(p *corev1.Pod) error {
			p.Labels, p.Spec.NodeName = map[string]string{"app": "web"}, "n1"
			return nil
		}))
		must(pods.Delete(ctx, "default", "job", nil))
		must(pods.Create(ctx, &corev1.Pod{ObjectMeta: named("default", "shell")}))
		must(events.Create(ctx, event("a", "web", "BackOff", "Warning", longAgo.Add(-time.Minute))))
		must(events.Create(ctx, event("b", "web", "BackOff", "Warning", longAgo.Add(-3*time.Minute))))
		must(events.Create(ctx, event("c", "db", "Pulled", "Normal", longAgo.Add(-2*time.Minute))))
	}, store.WithClock(clocktesting.NewFakeClock(longAgo)))
}

// fingerprint describes every file in dir.
func fingerprint(dir string) (files []string) {
	for _, entry := range must(os.ReadDir(dir)) {
		content := must(os.ReadFile(filepath.Join(dir, entry.Name())))
		files = append(files, fmt.Sprintf("%s %v %x", entry.Name(), must(entry.Info()).ModTime(), sha256.Sum256(content)))
	}
	return files
}
