package main

import (
	"context"
	"io"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/admin"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

func testOptions(t *testing.T) options {
	return options{dir: t.TempDir(), every: 50 * time.Millisecond, ttl: time.Hour, keep: 2}
}

func backupsIn(t require.TestingT, dir string) []string {
	backups, err := filepath.Glob(filepath.Join(dir, "backups", "2*Z"))
	require.NoError(t, err)
	return backups
}

// countsIn reads a backup as "logbook events" does.
func countsIn(t require.TestingT, backup string) map[string]int32 {
	db, err := store.Open(backup, store.ReadOnly())
	require.NoError(t, err)
	defer db.Close()
	events, err := series.New(db, series.Config{})
	require.NoError(t, err)
	timeline, err := events.Timeline(context.Background(), series.Query{})
	require.NoError(t, err)
	counts := map[string]int32{}
	for _, event := range timeline {
		counts[mirror.OriginOf(event).Source+" "+event.Reason] = series.Count(event)
	}
	return counts
}

func TestTheDemonstrationLeavesABackupToRead(t *testing.T) {
	var out strings.Builder
	o := testOptions(t)
	require.NoError(t, run(t.Context(), o, &out))
	backups := backupsIn(t, o.dir)
	require.Len(t, backups, 1)
	assert.NoError(t, store.Check(t.Context(), filepath.Join(o.dir, "live")))
	assert.Contains(t, out.String(), "west  BackOff  x9")
	assert.Contains(t, out.String(), "logbook events "+backups[0]+" -A")
	assert.Equal(t, map[string]int32{"east Started": 1, "east BackOff": 6, "west Started": 1, "west BackOff": 9}, countsIn(t, backups[0]))

	assert.ErrorContains(t, run(t.Context(), o, io.Discard), "is not empty", "generated Events must not join a real archive")
}

func TestTheProgramLinksNoServer(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	packages := strings.Fields(string(output))
	assert.Contains(t, packages, "github.com/logbook/logbook/store/mirror")
	for _, name := range packages {
		assert.NotRegexp(t, `/store/fake|^k8s.io/apiserver/|^testing$`, name)
	}
}

// kubeconfigFor serves a cluster with one Event on loopback, under each context's name.
func kubeconfigFor(t *testing.T, contexts ...string) string {
	config := clientcmdapi.NewConfig()
	for _, name := range contexts {
		cluster := fake.New(t, fake.WithYAML(`{apiVersion: v1, kind: Event, metadata: {name: e}, reason: Pulled, count: 3}`)).Config()
		target, err := url.Parse(cluster.Host)
		require.NoError(t, err)
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.Transport, proxy.FlushInterval = cluster.Transport, -1
		server := httptest.NewServer(proxy)
		t.Cleanup(server.Close)
		config.Clusters[name], config.Contexts[name] = &clientcmdapi.Cluster{Server: server.URL}, &clientcmdapi.Context{Cluster: name}
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*config, path))
	return path
}

func TestContextsAreArchivedAndOldBackupsPruned(t *testing.T) {
	o := testOptions(t)
	o.contexts = []string{"east", "admin@West"}
	o.kubeconfig = kubeconfigFor(t, o.contexts...)
	notes := filepath.Join(o.dir, "backups", "0-notes")
	require.NoError(t, os.MkdirAll(notes, 0o700))
	ctx, interrupt := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- run(ctx, o, io.Discard) }()

	want, seen := map[string]int32{"east Pulled": 3, sourceName("admin@West") + " Pulled": 3}, map[string]bool{}
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		backups := backupsIn(c, o.dir)
		require.NotEmpty(c, backups)
		latest := backups[len(backups)-1]
		require.Equal(c, want, countsIn(c, latest))
		seen[latest] = true
		require.Greater(c, len(seen), o.keep)
	}, time.Minute, 20*time.Millisecond)
	running, err := admin.Dial(ctx, filepath.Join(o.dir, "live"))
	require.NoError(t, err)
	events, err := running.Events(ctx, dynamic.EventQuery{})
	require.NoError(t, err)
	assert.Len(t, events, 2)
	interrupt()
	require.NoError(t, <-ended)

	backups := backupsIn(t, o.dir)
	require.Len(t, backups, o.keep)
	assert.Equal(t, want, countsIn(t, backups[o.keep-1]))
	assert.DirExists(t, notes)
	assert.NoError(t, store.Check(t.Context(), filepath.Join(o.dir, "live")))
}

func TestMistakesAreNamed(t *testing.T) {
	kubeconfig := kubeconfigFor(t, "east")
	for problem, spoil := range map[string]func(*options){
		"-keep 0":                func(o *options) { o.keep = 0 },
		"-dir must say":          func(o *options) { o.dir = "" },
		`no context "west"`:      func(o *options) { o.contexts = []string{"west"} },
		"being followed already": func(o *options) { o.contexts = []string{"east", "east"} },
		"kubeconfig.missing":     func(o *options) { o.kubeconfig += ".missing" },
	} {
		o := testOptions(t)
		o.kubeconfig, o.contexts = kubeconfig, []string{"east"}
		spoil(&o)
		assert.ErrorContains(t, run(t.Context(), o, io.Discard), problem)
	}
}

func TestEveryContextGetsASourceNameOfItsOwn(t *testing.T) {
	names := map[string]bool{}
	for _, context := range []string{"prod", "Prod", "a.b", "a_b", "日本", "-", "arn:aws:eks:eu-west-1:0:cluster/" + strings.Repeat("long", 30)} {
		name := sourceName(context)
		assert.Empty(t, content.IsDNS1123Label(name), name)
		assert.False(t, names[name], name)
		names[name] = true
	}
	assert.True(t, names["prod"])
}
