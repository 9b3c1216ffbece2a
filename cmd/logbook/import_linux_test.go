package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/logbook/logbook/store"
)

// BenchmarkImportMemory reports the command's peak resident memory, as a multiple of
// the size of a file of generated Events, imported into a new database and into one that exists.
func BenchmarkImportMemory(b *testing.B) {
	const count = 75_000 // which makes each file larger than 50 MB
	e := event("web-NUMBER.18a2b3c4d5e6f708", "web-5d9c7b6f4-x7k2p", "BackOff", corev1.EventTypeWarning, longAgo)
	e.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Event"}
	e.UID, e.InvolvedObject.UID, e.ResourceVersion = "0b8f6a52-3c1d-4e7f-9a2b-5c6d7e8f9a0b", "7e8f9a0b-3c1d-4e7f-9a2b-0b8f6a525c6d", "48151623"
	e.CreationTimestamp, e.FirstTimestamp = e.LastTimestamp, e.LastTimestamp
	e.Message = "Back-off restarting failed container web in pod web-5d9c7b6f4-x7k2p_prod(7e8f9a0b-3c1d-4e7f-9a2b-0b8f6a525c6d)"
	e.Source, e.ReportingController, e.ReportingInstance = corev1.EventSource{Component: "kubelet", Host: "node-1"}, "kubelet", "node-1"
	compact, indented, block := string(must(json.Marshal(e))), string(must(json.MarshalIndent(e, "        ", "    "))), string(must(yaml.Marshal(e)))

	for _, form := range []struct{ name, start, item, between, end string }{
		{"JSONList", `{"apiVersion": "v1", "items": [`, "\n        " + indented, ",", `], "kind": "List"}`},
		{"JSONLines", "", compact, "\n", "\n"},
		{"YAMLList", "apiVersion: v1\nitems:\n", "- " + strings.ReplaceAll(strings.TrimSpace(block), "\n", "\n  "), "\n", "\nkind: List\n"},
		{"YAMLDocuments", "", block, "---\n", ""},
	} {
		b.Run(form.name, func(b *testing.B) {
			items := make([]string, count)
			for i := range items {
				items[i] = strings.Replace(form.item, "NUMBER", strconv.Itoa(i), 1)
			}
			content, file := form.start+strings.Join(items, form.between)+form.end, filepath.Join(b.TempDir(), "events")
			require.NoError(b, os.WriteFile(file, []byte(content), 0o600))

			var intoNew, intoExisting int64
			for b.Loop() {
				existing := b.TempDir()
				require.NoError(b, must(store.Open(existing)).Close())
				intoNew = max(intoNew, peakMemory(b, "import", b.TempDir(), file))
				intoExisting = max(intoExisting, peakMemory(b, "import", existing, file))
			}
			b.ReportMetric(float64(len(content))/1e6, "file-MB")
			b.ReportMetric(float64(intoNew)/float64(len(content)), "new/file")
			b.ReportMetric(float64(intoExisting)/float64(len(content)), "existing/file")
		})
	}
}

// peakMemory runs the command, and returns its peak resident memory in bytes. It polls
// /proc, as the figure that wait reports begins at the parent's.
func peakMemory(b *testing.B, args ...string) (peak int64) {
	b.Helper()
	var output bytes.Buffer
	cmd := exec.CommandContext(b.Context(), os.Args[0], args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), asCommand+"=1"), &output
	require.NoError(b, cmd.Start())
	highWaterMark := regexp.MustCompile(`VmHWM:\s*(\d+) kB`)
	for range time.Tick(10 * time.Millisecond) {
		match := highWaterMark.FindSubmatch(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))))
		if match == nil { // it has exited
			break
		}
		peak = must(strconv.ParseInt(string(match[1]), 10, 64)) << 10
	}
	require.NoError(b, cmd.Wait(), &output)
	return peak
}
