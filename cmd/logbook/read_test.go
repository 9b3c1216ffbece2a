package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	storagetesting "k8s.io/apiserver/pkg/storage/testing"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

var update = flag.Bool("update", false, "write what the commands print to testdata")

// TestReading runs each line of the transcript that begins with "$".
func TestReading(t *testing.T) {
	const transcript = "testdata/reading.txt"
	dir := fixture(t)
	before, want := fingerprint(dir), string(must(os.ReadFile(transcript)))

	var got strings.Builder
	for line := range strings.Lines(want) {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			r := try(t, on(dir, command)...)
			fmt.Fprint(&got, line, r.stdout)
			for line := range strings.Lines(r.stderr) {
				fmt.Fprint(&got, "! ", line)
			}
			fmt.Fprintf(&got, "[exit %d]\n\n", r.code)
		}
	}
	if *update {
		require.NoError(t, os.WriteFile(transcript, []byte(got.String()), 0o600))
	}
	assert.Equal(t, want, got.String())

	logbook(t, "stats", dir)
	logbook(t, "backup", dir, filepath.Join(t.TempDir(), "backup"))
	assert.Equal(t, before, fingerprint(dir))
}

func TestStats(t *testing.T) {
	dir := fixture(t)
	var f statsDocument
	require.NoError(t, json.Unmarshal([]byte(logbook(t, "stats", dir, "-o", "json")), &f))
	assert.Equal(t, "1 10 6 3", fmt.Sprint(f.Floor, f.Version, f.Objects, len(f.Resources)))

	text := logbook(t, "stats", dir)
	assert.Contains(t, text, "Versions:  1 to 10\n")
	assert.Regexp(t, `events +Event +3 +\d+ B +namespaced, TTL 1h0m0s, 3 overdue\n`, text)
}

func TestMirroredEventsShowTheirSource(t *testing.T) {
	dir := build(t, func(db *store.DB) {
		e := event("east.a", "web", "BackOff", "Warning", longAgo)
		e.Labels = map[string]string{mirror.SourceLabel: "east"}
		must(must(series.New(db, series.Config{})).Core().Create(t.Context(), e))
	})
	assert.Regexp(t, `^LAST SEEN +SOURCE +NAMESPACE .*\n\S+ +east +prod `, logbook(t, "events", dir, "-A"))
	assert.Empty(t, logbook(t, "events", dir, "-A", "-l", mirror.SourceLabel+"=west"))
}

func TestEncryptedResources(t *testing.T) {
	dir := build(t, func(db *store.DB) {
		config := storagebackend.Config{
			Prefix: "/registry", Codec: scheme.Codecs.LegacyCodec(corev1.SchemeGroupVersion), Transformer: storagetesting.NewPrefixTransformer([]byte("sealed:"), false),
		}
		newSecret := func() runtime.Object { return &corev1.Secret{} }
		secrets, destroy := storageOf(t, db, config, "secrets", newSecret)
		defer destroy()
		require.NoError(t, secrets.Create(t.Context(), "/secrets/prod/key", &corev1.Secret{ObjectMeta: named("prod", "key")}, nil, 0))
	})
	tryWith(t, configMap("a", "1"), "import", dir, "-").succeeded(t)

	try(t, "get", dir, "secrets", "-A").failed(t, exitFailed, "secrets are encrypted")
	try(t, "export", dir).failed(t, exitFailed, "secrets are encrypted")
	for _, line := range []string{"export --skip-encrypted", "changes -o json"} {
		r := try(t, on(dir, line)...)
		assert.Contains(t, r.succeeded(t), "ConfigMap")
		assert.Contains(t, r.stderr, "leaving out what is encrypted: secrets")
	}
	assert.Contains(t, logbook(t, "check", dir), "Skipped 1 ")
}
