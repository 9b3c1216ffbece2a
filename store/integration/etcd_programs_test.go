package integration

import (
	"bufio"
	"bytes"
	"context"
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/logbook/logbook/store/internal/testing/model"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// build compiles one of the library's programs.
func build(t testing.TB, path string) (program string) {
	program = filepath.Join(t.TempDir(), filepath.Base(path))
	output, err := exec.Command("go", "build", "-C", "../..", "-o", program, "./"+path).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return program
}

// startSecureEtcd starts one that demands a client certificate, and returns the flags that reach it.
func startSecureEtcd(t *testing.T) (_ *etcdCluster, flags []string) {
	pair := must(transport.SelfCert(zap.NewNop(), t.TempDir(), []string{"127.0.0.1:0"}, 1, x509.ExtKeyUsageClientAuth))
	pair.TrustedCAFile, pair.ClientCertAuth = pair.CertFile, true
	cluster := startEtcd(t, 1, func(c *embed.Config) {
		c.ClientTLSInfo, c.ListenClientUrls[0].Scheme, c.UnsafeNoFsync = pair, "https", false
	})
	return cluster, []string{
		"--etcd-servers", cluster.endpoints()[0], "--etcd-cafile", pair.CertFile, "--etcd-certfile", pair.CertFile, "--etcd-keyfile", pair.KeyFile,
	}
}

func startExampleServer(t *testing.T, program string, flags []string) *kubernetes.Clientset {
	dir := filepath.Join(t.TempDir(), "server")
	var log bytes.Buffer
	cmd := exec.Command(program, append([]string{"-dir", dir}, flags...)...)
	cmd.Stderr = &log
	stdout := must(cmd.StdoutPipe())
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		if t.Failed() {
			t.Log(log.String())
		}
	})
	require.True(t, bufio.NewScanner(stdout).Scan(), "the server ended")
	config := must(clientcmd.BuildConfigFromFlags("", filepath.Join(dir, "kubeconfig")))
	config.QPS = -1
	client := kubernetes.NewForConfigOrDie(config)
	require.Eventually(t, func() bool { return askHealth(t, client, "/readyz") == nil }, patience, 20*time.Millisecond)
	return client
}

func askHealth(t *testing.T, client *kubernetes.Clientset, path string) error {
	return client.RESTClient().Get().AbsPath(path).Do(t.Context()).Error()
}

func TestTheExampleServerRunsAsReplicas(t *testing.T) {
	t.Parallel()
	tier.SkipIfShort(t)
	cluster, flags := startSecureEtcd(t)
	program, ctx := build(t, "examples/apiserver"), t.Context()
	a, b := startExampleServer(t, program, flags), startExampleServer(t, program, flags)

	created := must(a.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "prod"}}, metav1.CreateOptions{}))
	assert.Equal(t, created, must(b.CoreV1().Namespaces().Get(ctx, "prod", metav1.GetOptions{})))
	w := must(b.CoreV1().Namespaces().Watch(ctx, from(created.ResourceVersion)))
	defer w.Stop()

	cluster.kill(0)
	assert.ErrorContains(t, askHealth(t, a, "/readyz"), "[-]logbook-readiness failed")
	assert.NoError(t, askHealth(t, a, "/livez"))

	cluster.start(0)
	require.Eventually(t, func() bool { return askHealth(t, a, "/readyz") == nil }, patience, 20*time.Millisecond)
	require.NoError(t, a.CoreV1().Namespaces().Delete(ctx, "prod", metav1.DeleteOptions{}))
	assert.Equal(t, watch.Deleted, model.Next(t, w).Type)
}

func TestTheCommandMovesDataEachWay(t *testing.T) {
	t.Parallel()
	tier.SkipIfShort(t)
	_, etcdFlags := startSecureEtcd(t)
	program, dir := build(t, "cmd/logbook"), t.TempDir()
	run := func(args ...string) (string, error) {
		cmd := exec.Command(program, args...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	expectOutput := func(want string, args ...string) {
		t.Helper()
		output, err := run(args...)
		require.NoError(t, err, output)
		require.Contains(t, output, want)
	}
	onEtcd := func(args ...string) []string { return append(args, etcdFlags...) }

	expectOutput("Created 8 objects", "import", "first", must(filepath.Abs("../../examples/quickstart/events.json")))
	expectOutput("Exported 8 objects", onEtcd("export", "first")...)
	expectOutput("Imported 8 objects", onEtcd("import", "second")...)
	expectOutput("Restored second", onEtcd("restore", "second")...)
	expectOutput("Backed up /logbook/", onEtcd("backup", "third")...)
	expectOutput(must(run("events", "first", "-A")), "events", "third", "-A")
	for _, line := range [][]string{{"events", "-A"}, {"get", "events", "-A", "-o", "yaml"}, {"export"}} {
		expectOutput(must(run(slices.Insert(line, 1, "third")...)), onEtcd(line...)...)
	}
	expectOutput("Objects:   8", onEtcd("stats")...)
	expectOutput("No changes found", onEtcd("changes")...)
	expectOutput("0 were replaced and 0 deleted", onEtcd("export", "first", "--replace")...)
	expectOutput("Exported 8 objects to /moved", onEtcd("export", "first", "--key-prefix", "/registry", "--etcd-prefix", "/moved")...)

	encrypted := startEtcd(t, 1)
	must(encrypted.client(t).Put(t.Context(), "/registry/secrets/ns/a", "k8s:enc:aesgcm:v1:key:"))
	expectOutput("Imported 1 object", "import", "secrets", "--etcd-servers", encrypted.endpoints()[0])
	expectOutput("leaving out 1 object", "stats", "secrets")

	stopped := encrypted
	stopped.stop(0)
	for cause, args := range map[string][]string{
		"needs a prefix that has none": onEtcd("restore", "second"),
		"must be new or empty":         onEtcd("import", "second"),
		"no Logbook database":          onEtcd("backup", "fourth", "--etcd-prefix", "/typo"),
		"without DIR":                  onEtcd("stats", "first"),
		"takes one directory":          onEtcd("import", "fourth", "file.json"),
		"--namespace does not go with": onEtcd("export", "first", "-n", "prod"),
		"etcd did not serve the call":  {"import", "fourth", "--etcd-servers", stopped.endpoints()[0], "--etcd-timeout", "50ms"},
		"--etcd-prefix needs a URL":    {"export", "first", "--etcd-prefix", "/registry"},
	} {
		output, err := run(args...)
		assert.Error(t, err)
		assert.Contains(t, output, cause)
	}
}

func TestTheExamplesOfPackageEtcdRun(t *testing.T) {
	t.Parallel()
	tier.SkipIfShort(t)
	cmd := exec.Command("go", "test", "-C", "../etcd", "-count=1", "-vet=off", "-v", "-run=^Example")
	cmd.Env = append(os.Environ(), "ETCD_ENDPOINT="+startEtcd(t, 1).endpoints()[0])
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	examples := bytes.Count(must(os.ReadFile("../etcd/example_test.go")), []byte("\nfunc Example"))
	assert.Positive(t, examples)
	assert.Equal(t, examples, bytes.Count(output, []byte("--- PASS: Example")), "%s", output)
}

func TestTheCommandFollowsADatabaseOnEtcd(t *testing.T) {
	t.Parallel()
	tier.SkipIfShort(t)
	cluster := startEtcd(t, 1)
	program, replica := build(t, "cmd/logbook"), cluster.replica(t)
	replica.create("listed")

	ctx, stop := context.WithTimeout(t.Context(), patience)
	defer stop()
	cmd := exec.CommandContext(ctx, program, "get", "events", "-A", "-w", "-o", "name", "--etcd-servers", cluster.endpoints()[0], "--etcd-prefix", replica.config.Prefix)
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	require.NoError(t, cmd.Start())
	next := func() string {
		lines.Scan()
		return lines.Text()
	}
	assert.Equal(t, "event/listed", next())
	replica.create("followed")
	assert.Equal(t, "event/followed", next())
	stop()
	assert.Error(t, cmd.Wait())
}
