//go:build kubernetes

package integration

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestKubernetesTakesTheManifestOfTheExample(t *testing.T) {
	config, dir := startKubeAPIServer(t), t.TempDir()
	kubeconfig := filepath.Join(dir, "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: config.Host, CertificateAuthority: config.CAFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, kubeconfig))
	kubectl := func(line string) string {
		output, err := exec.CommandContext(t.Context(), "kubectl", append([]string{"--kubeconfig", kubeconfig, "--cache-dir", dir}, strings.Fields(line)...)...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	kubectl("label namespace default pod-security.kubernetes.io/warn=restricted")
	created := kubectl("create --validate=strict --warnings-as-errors -f ../../examples/apiserver/deploy")
	assert.Equal(t, 5, strings.Count(created, " created\n"), created)
}
