package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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

// process is a server that is ready.
type process struct {
	cmd        *exec.Cmd
	kubeconfig string
	config     *rest.Config
	log        bytes.Buffer // to be read once it has ended
}

func start(t *testing.T, dir string) *process {
	t.Helper()
	p := &process{cmd: exec.Command(os.Args[0], "-dir", dir), kubeconfig: filepath.Join(dir, "kubeconfig")}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), asServer+"=1"), &p.log
	_, err := p.cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := p.cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.cmd.Start())
	t.Cleanup(func() {
		p.kill()
		assert.NoError(t, store.Check(context.Background(), filepath.Join(dir, "db")))
		assert.NotContains(t, p.log.String(), "DATA RACE")
		assert.NotContains(t, p.log.String(), "etcd")
		if t.Failed() {
			t.Log(p.log.String())
		}
	})

	awaitLine(t, bufio.NewScanner(stdout), "kubectl --kubeconfig")
	p.config, err = clientcmd.BuildConfigFromFlags("", p.kubeconfig)
	require.NoError(t, err)
	p.config.QPS = -1
	client := kubernetes.NewForConfigOrDie(p.config).RESTClient()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		checks, err := client.Get().AbsPath("/readyz").Param("verbose", "1").DoRaw(t.Context())
		require.NoError(c, err)
		assert.Contains(c, string(checks), "[+]logbook ok")
	}, timeout, pollInterval)
	return p
}

// kill is kill -9.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

func awaitLine(t *testing.T, lines *bufio.Scanner, text string) {
	t.Helper()
	for lines.Scan() {
		if strings.Contains(lines.Text(), text) {
			return
		}
	}
	require.FailNow(t, "the output ended", "it had no line with %q", text)
}
