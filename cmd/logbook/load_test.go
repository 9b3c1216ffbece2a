package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store"
)

// busyServer is a program whose writers keep updating its generated ConfigMaps, which are named "0", "1" and so on.
type busyServer struct {
	dir        string
	db         *store.DB
	configMaps *store.Collection[*corev1.ConfigMap]
	objects    int

	writes atomic.Int64
	// mu guards slowest.
	mu      sync.Mutex
	slowest time.Duration
}

// newBusyServer leaves as much free space in the files as the objects take.
func newBusyServer(tb testing.TB, objects, size int) *busyServer {
	tb.Helper()
	s := &busyServer{dir: tb.TempDir(), objects: objects}
	s.db = serve(tb, s.dir)
	s.configMaps = must(store.NewCollection(s.db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"}))
	const perTransaction = 100
	for _, version := range []string{"first", "second"} {
		for first := 0; first < objects; first += perTransaction {
			require.NoError(tb, s.db.Transact(tb.Context(), func(tx *store.Tx) error {
				for i := first; i < first+perTransaction; i++ {
					c := &corev1.ConfigMap{ObjectMeta: named("default", strconv.Itoa(i)), Data: map[string]string{"v": version, "k": strings.Repeat("x", size)}}
					if version == "first" {
						must(s.configMaps.In(tx).Create(c))
					} else {
						must(s.configMaps.In(tx).Update(c))
					}
				}
				return nil
			}))
		}
	}
	require.NoError(tb, s.db.Compact(tb.Context(), s.db.Stats().Revision.String()))
	return s
}

// startWriting has each of the writers pause between two of its writes.
func (s *busyServer) startWriting(tb testing.TB, writers int, pause time.Duration) (stop func()) {
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(tb.Context())
	for range writers {
		running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(pause) {
				const stride = 7919 // a prime, which scatters the writes
				n, began := s.writes.Add(1), time.Now()
				_, err := s.configMaps.Modify(context.WithoutCancel(ctx), "default", strconv.Itoa(int(n)*stride%s.objects), func(c *corev1.ConfigMap) error {
					c.Data["v"] = fmt.Sprint(n)
					return nil
				})
				s.noteWrite(time.Since(began))
				assert.NoError(tb, err)
			}
		})
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	tb.Cleanup(stop)
	return stop
}

func (s *busyServer) noteWrite(took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slowest = max(s.slowest, took)
}

func (s *busyServer) awaitWrites(t *testing.T, more int64) {
	t.Helper()
	goal := s.writes.Load() + more
	require.Eventually(t, func() bool { return s.writes.Load() >= goal }, time.Minute, time.Millisecond)
}

// valuesIn returns the value "v" of each object that a command lists, by name.
func valuesIn(t *testing.T, args ...string) map[string]string {
	t.Helper()
	var list corev1.ConfigMapList
	require.NoError(t, json.Unmarshal([]byte(logbook(t, append(args, "-o", "json")...)), &list))
	values := map[string]string{}
	for _, c := range list.Items {
		values[c.Name] = c.Data["v"]
	}
	return values
}

func TestBackupShrinkAndWatchUnderLoad(t *testing.T) {
	s, backup := newBusyServer(t, 300, 2000), filepath.Join(t.TempDir(), "backup")
	stop := s.startWriting(t, 4, 10*time.Millisecond)
	w := startWatching(t, "get", s.dir, "cm", "-w", "--output-watch-events", "-o", "jsonl")
	w.await(t, `"MODIFIED"`)

	var backedUpAt int
	must(fmt.Sscanf(logbook(t, "backup", s.dir, backup), "Backed up 300 objects, at version %d", &backedUpAt))
	s.awaitWrites(t, 20)
	logbook(t, "compact", s.dir)
	file := func() os.FileInfo { return must(os.Stat(filepath.Join(s.dir, "logbook.db"))) }
	before := file()
	logbook(t, "shrink", s.dir)
	assert.Less(t, file().Size(), before.Size())
	s.awaitWrites(t, 20)
	stop()
	w.await(t, fmt.Sprintf(`"resourceVersion":"%v"`, s.db.Stats().Revision))

	// The watch has every version once, and so tells what the backup and the database must hold.
	watched, last := map[string]string{}, 0
	for line := range strings.Lines(w.stdout.String()) {
		var event struct {
			Type   watch.EventType
			Object corev1.ConfigMap
		}
		require.NoError(t, json.Unmarshal([]byte(line), &event))
		version := must(strconv.Atoi(event.Object.ResourceVersion))
		if event.Type != watch.Added {
			require.Equal(t, last+1, version)
		}
		watched[event.Object.Name], last = event.Object.Data["v"], max(last, version)
		if version == backedUpAt {
			assert.Equal(t, watched, valuesIn(t, "export", backup))
			backedUpAt = 0
		}
	}
	assert.Zero(t, backedUpAt, "the watch has the backup's version")
	logbook(t, "check", backup)
	assert.Equal(t, watched, valuesIn(t, "export", s.dir))
	require.NoError(t, s.db.Close())
	logbook(t, "check", s.dir)
	assert.Equal(t, watched, valuesIn(t, "export", s.dir))
}

// BenchmarkWritesDuring reports the slowest write of a server while the command, in
// another process, works on its 100,000 objects of 1 kB. "nothing" is the baseline.
func BenchmarkWritesDuring(b *testing.B) {
	const idle, watchedChanges = 4 * time.Second, 15_000
	s := newBusyServer(b, 100_000, 1000)
	s.startWriting(b, 8, 2*time.Millisecond)
	command := func(b *testing.B, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(b.Context(), os.Args[0], args...)
		cmd.Env = append(os.Environ(), asCommand+"=1")
		return cmd
	}
	for _, work := range []struct {
		name string
		run  func(*testing.B)
	}{
		{"nothing", func(*testing.B) { time.Sleep(idle) }},
		{"backup", func(b *testing.B) { require.NoError(b, command(b, "backup", s.dir, b.TempDir()).Run()) }},
		{"compact", func(b *testing.B) { require.NoError(b, command(b, "compact", s.dir).Run()) }},
		{"shrink", func(b *testing.B) { require.NoError(b, command(b, "shrink", s.dir).Run()) }},
		{"watch", func(b *testing.B) {
			cmd := command(b, "get", s.dir, "cm", "-w", "--output-watch-events")
			lines := bufio.NewScanner(must(cmd.StdoutPipe()))
			require.NoError(b, cmd.Start())
			for changes := 0; changes < watchedChanges; { // which come after the list of all the objects
				require.True(b, lines.Scan(), "the watch has ended")
				if strings.HasPrefix(lines.Text(), "MODIFIED") {
					changes++
				}
			}
			require.NoError(b, cmd.Process.Kill())
			assert.Error(b, cmd.Wait())
		}},
	} {
		b.Run(work.name, func(b *testing.B) {
			s.takeSlowest()
			before := s.writes.Load()
			for b.Loop() {
				work.run(b)
			}
			b.ReportMetric(float64(s.writes.Load()-before)/b.Elapsed().Seconds(), "writes/s")
			b.ReportMetric(s.takeSlowest().Seconds()*1000, "slowest-ms")
		})
	}
}

func (s *busyServer) takeSlowest() (slowest time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slowest, s.slowest = s.slowest, 0
	return slowest
}
