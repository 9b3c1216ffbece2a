//go:build kubernetes

package integration

import (
	"bytes"
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

// startKubeAPIServer runs a real one, with only the admission plugin that the fake has too.
func startKubeAPIServer(t *testing.T) *rest.Config {
	return startKubeAPIServerOn(t, startEtcd(t, 1).endpoints()[0], fewerPlugins)
}

const fewerPlugins = "--disable-admission-plugins=Priority,DefaultTolerationSeconds,TaintNodesByCondition,StorageObjectInUseProtection"

func startKubeAPIServerOn(t testing.TB, etcdURL string, flags ...string) *rest.Config {
	dir, address, token := t.TempDir(), freeAddress(), rand.Text()
	file := func(name string, content []byte) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	key := file("accounts.key", must(keyutil.MakeEllipticPrivateKeyPEM()))
	host, port, _ := net.SplitHostPort(address)
	flags = append([]string{"--disable-admission-plugins=ServiceAccount"}, flags...)
	run(t, "kube-apiserver", append(flags,
		"--etcd-servers="+etcdURL, "--cert-dir="+dir,
		"--bind-address="+host, "--advertise-address="+host, "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--token-auth-file="+file("tokens.csv", []byte(token+",admin,,system:masters")), "--authorization-mode=RBAC",
		"--service-account-issuer=test", "--service-account-key-file="+key, "--service-account-signing-key-file="+key,
		"--service-cluster-ip-range=10.0.0.0/24", "--allow-privileged")...)

	config := &rest.Config{Host: "https://" + address, BearerToken: token, QPS: -1}
	config.CAFile = filepath.Join(dir, "apiserver.crt")
	require.Eventually(t, func() bool {
		client, err := kubernetes.NewForConfig(config)
		return err == nil && client.RESTClient().Get().AbsPath("/readyz").Do(t.Context()).Error() == nil &&
			client.RESTClient().Get().AbsPath("/api/v1/namespaces/default").Do(t.Context()).Error() == nil
	}, patience, 25*time.Millisecond, "kube-apiserver did not become ready")
	return config
}

// startCollectors runs the real garbage collector and namespace controller.
func startCollectors(t *testing.T, config *rest.Config) {
	run(t, "kube-controller-manager", "--kubeconfig="+writeKubeconfig(t, config), "--secure-port=0", "--leader-elect=false",
		"--controllers=garbage-collector-controller,namespace-controller", "--kube-api-qps=500", "--kube-api-burst=500")
}

func writeKubeconfig(t *testing.T, config *rest.Config) (kubeconfig string) {
	kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: config.Host, CertificateAuthority: config.CAFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, kubeconfig))
	return kubeconfig
}

// run keeps a program going until the test ends.
func run(t testing.TB, program string, args ...string) *os.Process {
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait()
		if cmd.ProcessState.Exited() {
			t.Errorf("%s exited by itself:\n%s", program, &output)
		}
	})
	return cmd.Process
}
