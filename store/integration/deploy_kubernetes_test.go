//go:build kubernetes

package integration

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKubernetesTakesTheManifestOfTheExample(t *testing.T) {
	kubeconfig, dir := writeKubeconfig(t, startKubeAPIServer(t)), t.TempDir()
	kubectl := func(line string) string {
		output, err := exec.CommandContext(t.Context(), "kubectl", append([]string{"--kubeconfig", kubeconfig, "--cache-dir", dir}, strings.Fields(line)...)...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	kubectl("label namespace default pod-security.kubernetes.io/warn=restricted")
	created := kubectl("create --validate=strict --warnings-as-errors -f ../../examples/apiserver/deploy")
	assert.Equal(t, 5, strings.Count(created, " created\n"), created)
}
