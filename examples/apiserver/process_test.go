package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/logbook/logbook/store"
)

const (
	asServer     = "LOGBOOK_TEST_AS_SERVER"
	timeout      = time.Minute
	pollInterval = 20 * time.Millisecond
)

// TestMain lets the test binary be the server, so that it can be killed.
func TestMain(m *testing.M) {
	if os.Getenv(asServer) == "" {
		m.Run()
		return
	}
	go func() { // it must not outlive a test that dies
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	main()
}

// process is a server.
type process struct {
	cmd        *exec.Cmd
	stdout     io.Reader
	log        logBuffer
	kubeconfig string
	config     *rest.Config // set once it is ready
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// start returns a server that is ready, and checks its files when the test ends.
func start(t testing.TB, dir string, flags ...string) *process {
	t.Helper()
	t.Cleanup(func() { assert.NoError(t, store.Check(context.Background(), filepath.Join(dir, "db"))) })
	p := launch(t, dir, flags...)
	p.awaitReady(t)
	return p
}

func launch(t testing.TB, dir string, flags ...string) *process {
	t.Helper()
	p := &process{cmd: exec.Command(os.Args[0], append([]string{"-dir", dir}, flags...)...), kubeconfig: filepath.Join(dir, "kubeconfig")}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), asServer+"=1"), &p.log
	_, err := p.cmd.StdinPipe()
	require.NoError(t, err)
	p.stdout, err = p.cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.cmd.Start())
	t.Cleanup(func() {
		p.kill()
		assert.NotContains(t, p.log.String(), "DATA RACE")
		assert.NotContains(t, p.log.String(), "etcd")
		if t.Failed() {
			t.Log(p.log.String())
		}
	})
	return p
}

func (p *process) awaitReady(t testing.TB) {
	t.Helper()
	awaitLine(t, bufio.NewScanner(p.stdout), "kubectl --kubeconfig")
	config, err := clientcmd.BuildConfigFromFlags("", p.kubeconfig)
	require.NoError(t, err)
	p.config, config.QPS = config, -1
	client := kubernetes.NewForConfigOrDie(p.config).RESTClient()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		checks, err := client.Get().AbsPath("/readyz").Param("verbose", "1").DoRaw(t.Context())
		require.NoError(c, err)
		assert.Contains(c, string(checks), "[+]logbook ok")
	}, timeout, pollInterval)
}

func (p *process) awaitLog(t testing.TB, text string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(p.log.String(), text) }, timeout, pollInterval, text)
}

// kill is kill -9.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

func awaitLine(t testing.TB, lines *bufio.Scanner, text string) {
	t.Helper()
	for lines.Scan() {
		if strings.Contains(lines.Text(), text) {
			return
		}
	}
	require.FailNow(t, "the output ended", "it had no line with %q", text)
}
