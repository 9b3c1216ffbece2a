//go:build install

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module  = "github.com/logbook/logbook"
	release = "v0.0.1"
)

// TestInstall uses no network. Each installation has a module cache of its own,
// which it fills from the user's, so the made-up release never gets into that.
func TestInstall(t *testing.T) {
	dependencies := localProxy(t)
	cache := install(t, publish(t)...)

	// The go command has made the module's zip on the way, just as a proxy does.
	require.FileExists(t, filepath.Join(cache, "cache", "download", module, "@v", release+".zip"))
	install(t, "GOPROXY="+proxyOf(cache)+","+dependencies, "GONOPROXY=none", "GOVCS=*:off")
}

func TestInstallKubetest(t *testing.T) {
	user := newUser(t, t.TempDir(), publish(t)...)
	require.NoError(t, os.WriteFile(filepath.Join(user.dir, "operator_test.go"), []byte(`package operator

import (
	"testing"

	"k8s.io/client-go/kubernetes"

	"`+module+`/store/kubetest"
)

func TestCluster(t *testing.T) {
	service, err := kubernetes.NewForConfigOrDie(kubetest.New(t).Config()).RESTClient().Get().AbsPath("/api/v1/services").DoRaw(t.Context())
	t.Log(string(service), err)
}
`), 0o600))
	user.run(t, "go", "mod", "init", "example.com/operator")
	user.run(t, "go", "get", module+"@"+release, module+"/store/kubetest@"+release)
	user.run(t, "go", "get", "-tool", module+"/store/kubetest/cmd/kubetest")
	user.run(t, "go", "mod", "tidy")
	assert.Contains(t, user.run(t, "go", "list", "-m", "all"), "k8s.io/kubernetes v1.37.2")
	assert.NotContains(t, string(must(os.ReadFile(filepath.Join(user.dir, "go.mod")))), "replace")
	assert.Contains(t, user.run(t, "go", "test", "-v", "-vet=off"), `"clusterIP":"10.0.0.1"`)
	assert.Contains(t, user.run(t, "go", "tool", "kubetest", "-help"), "-kubeconfig")
}

// publish makes a release of the working tree in a new repository, and returns the environment that fetches from there.
func publish(t *testing.T) (env []string) {
	repository, checkout := t.TempDir(), must(filepath.Abs("../.."))
	shell{}.run(t, "git", "clone", "--bare", "--no-tags", checkout, repository) // with the commit that kubetest's go.mod names
	git := shell{dir: checkout, env: []string{"GIT_DIR=" + repository, "GIT_WORK_TREE=.", "GIT_INDEX_FILE=" + filepath.Join(repository, "index")}}
	git.env = append(git.env, "GIT_CONFIG_GLOBAL="+os.DevNull)
	git.run(t, "git", "add", "--all")
	git.run(t, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "--message", "The working tree")
	git.run(t, "git", "tag", release)
	git.run(t, "git", "tag", "store/kubetest/"+release)
	return []string{
		"GOPROXY=" + localProxy(t), "GONOPROXY=" + module, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url." + fileURL(repository) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
}

func localProxy(t *testing.T) string {
	return proxyOf(strings.TrimSpace(shell{}.run(t, "go", "env", "GOMODCACHE")))
}

// newUser returns a shell in an empty folder. With -trimpath, what is compiled from one module cache serves for the next.
func newUser(t *testing.T, cache string, env ...string) shell {
	return shell{dir: t.TempDir(), env: append(env, "GOMODCACHE="+cache, "GOSUMDB=off", "GOWORK=off", "GOFLAGS=-modcacherw -trimpath")}
}

// install installs and tries the programs, and returns the module cache that it filled.
func install(t *testing.T, env ...string) (cache string) {
	t.Helper()
	cache, bin := t.TempDir(), t.TempDir()
	user := newUser(t, cache, append(env, "GOBIN="+bin)...)
	user.run(t, "go", "install", module+"/cmd/logbook@"+release, module+"/examples/quickstart@"+release)

	assert.Contains(t, user.run(t, filepath.Join(bin, "quickstart")), "Stored 8 Events")
	command, sample := filepath.Join(bin, "logbook"), filepath.Join(cache, module+"@"+release, "examples", "quickstart", "events.json")
	assert.Contains(t, user.run(t, command, "--version"), release)
	assert.Contains(t, user.run(t, command, "import", "data", sample), "Created 8 objects")
	assert.Contains(t, user.run(t, command, "events", "data", "-A"), "NodeReady")

	// The README's first steps. Without "go get", tidy would choose the newest k8s.io/api.
	require.NoError(t, os.WriteFile(filepath.Join(user.dir, "main.go"), must(os.ReadFile("../../examples/hello/main.go")), 0o600))
	user.run(t, "go", "mod", "init", "hello")
	user.run(t, "go", "get", module+"@"+release)
	user.run(t, "go", "mod", "tidy")
	assert.Contains(t, user.run(t, "go", "list", "-m", "k8s.io/api"), "v0.37.")
	assert.Contains(t, user.run(t, "go", "run", "."), "events: 1")
	return cache
}

type shell struct {
	dir string
	env []string
}

func (s shell) run(t *testing.T, program string, args ...string) (output string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), s.env...)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%v\n%s", cmd, out)
	return string(out)
}

func proxyOf(moduleCache string) string {
	return fileURL(filepath.Join(moduleCache, "cache", "download"))
}

func fileURL(path string) string {
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/")
}
