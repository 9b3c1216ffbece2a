//go:build kubernetes

package main

import (
	"bufio"
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

func (p *process) command(ctx context.Context, line string) *exec.Cmd {
	cache := filepath.Join(filepath.Dir(p.kubeconfig), "kubectl-cache")
	return exec.CommandContext(ctx, "kubectl", append([]string{"--kubeconfig", p.kubeconfig, "--cache-dir", cache}, strings.Fields(line)...)...)
}

func (p *process) kubectl(t *testing.T, line string) string {
	t.Helper()
	output, err := p.command(t.Context(), line).CombinedOutput()
	require.NoError(t, err, "kubectl %s\n%s", line, output)
	return string(output)
}

func TestKubectl(t *testing.T) {
	dir := t.TempDir()
	p := start(t, dir)
	assert.Contains(t, p.kubectl(t, "get ns"), "default")
	assert.Contains(t, p.kubectl(t, "explain events.involvedObject"), "fieldPath")

	p.kubectl(t, "apply -f testdata/crd.yaml")
	p.installWidgets(t) // which waits until they are served
	assert.Contains(t, p.kubectl(t, "apply -f testdata/widgets.yaml"), "widget.example.com/c created")
	assert.Contains(t, p.kubectl(t, "apply --server-side -f testdata/widgets.yaml"), "widget.example.com/c serverside-applied")

	const names = " -o jsonpath={.items[*].metadata.name}"
	assert.Equal(t, "a b c", p.kubectl(t, "get widgets --chunk-size 1"+names))
	assert.Equal(t, 2, strings.Count(p.kubectl(t, "get widgets --chunk-size 1 -v 6"), "?continue="))
	assert.Equal(t, "a c", p.kubectl(t, "get widgets --field-selector spec.color=red"+names))

	ctx, stopWatching := context.WithTimeout(t.Context(), timeout)
	watching := p.command(ctx, "get widgets -w --output-watch-events")
	output, err := watching.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, watching.Start())
	t.Cleanup(func() { stopWatching(); _ = watching.Wait() })
	lines := bufio.NewScanner(output)
	awaitLine(t, lines, " c ")
	p.kubectl(t, "label widget a sold=yes")
	awaitLine(t, lines, "MODIFIED")
	p.kubectl(t, "delete widget b")
	awaitLine(t, lines, "DELETED")

	_, err = kubernetes.NewForConfigOrDie(p.config).EventsV1().Events("default").Create(t.Context(), newEvent("faded", "a"), metav1.CreateOptions{})
	require.NoError(t, err)
	for _, line := range []string{"events", "events --for widget/a", "get events", "get events.events.k8s.io"} {
		assert.Contains(t, p.kubectl(t, line), "the paint has faded", line)
	}
	assert.NotContains(t, p.kubectl(t, "events --for widget/c"), "the paint has faded")

	const identities = "get widgets -o jsonpath={.items[*].metadata['uid','resourceVersion']}"
	before := p.kubectl(t, identities)
	require.Len(t, strings.Fields(before), 4)
	p.kill()
	p = start(t, dir)
	assert.Equal(t, before, p.kubectl(t, identities))

	p.kubectl(t, "delete -f testdata/crd.yaml")
	p.installWidgets(t)
	assert.Empty(t, p.kubectl(t, "get widgets"+names))
}
