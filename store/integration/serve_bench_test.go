//go:build kubernetes

package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
)

// BenchmarkKubeAPIServer starts one on an empty etcd and on an empty Logbook, and has it store 5,000 ConfigMaps of 2 kB.
// The time to ready counts from the start of the storage's own process. The memory is that process's peak, which needs Linux.
func BenchmarkKubeAPIServer(b *testing.B) {
	logbook, etcd := build(b, "cmd/logbook"), buildTool(b, "go.etcd.io/etcd/server/v3")
	starts := map[string]func(*testing.B) (url string, pid int){
		"logbook": func(b *testing.B) (string, int) {
			server := newLogbookServer(b, logbook)
			server.start()
			return server.url, server.cmd.Process.Pid
		},
		"etcd": func(b *testing.B) (string, int) {
			url, peer := "http://"+freeAddress(), "http://"+freeAddress()
			process := run(b, etcd, "--data-dir", b.TempDir(), "--listen-client-urls", url, "--advertise-client-urls", url,
				"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
			awaitHealth(b, url)
			return url, process.Pid
		},
	}
	for _, name := range slices.Sorted(maps.Keys(starts)) {
		b.Run(name, func(b *testing.B) {
			require.Equal(b, 1, b.N, "run it with -benchtime 1x")
			began := time.Now()
			url, pid := starts[name](b)
			b.ReportMetric(float64(time.Since(began).Milliseconds()), "ms-storage-ready")
			configMaps := kubernetes.NewForConfigOrDie(startKubeAPIServerOn(b, url)).CoreV1().ConfigMaps("default")
			b.ReportMetric(float64(time.Since(began).Milliseconds()), "ms-apiserver-ready")
			process := must(procfs.NewProc(pid))
			b.ReportMetric(float64(must(process.NewStatus()).VmHWM)/1e6, "MB-ready")

			const objects = 5000
			began = time.Now()
			workqueue.ParallelizeUntil(b.Context(), 16, objects, func(i int) {
				must(configMaps.Create(b.Context(), &corev1.ConfigMap{
					ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("c", i)}, Data: map[string]string{"a": strings.Repeat("x", 2000)},
				}, metav1.CreateOptions{}))
			})
			b.ReportMetric(objects/time.Since(began).Seconds(), "creates/s")
			b.ReportMetric(float64(must(process.NewStatus()).VmHWM)/1e6, "MB-loaded")
			b.ReportMetric(must(process.Stat()).CPUTime(), "s-storage-cpu")
		})
	}
}
