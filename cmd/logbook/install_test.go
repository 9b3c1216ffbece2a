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
	repository := t.TempDir()
	git := shell{dir: must(filepath.Abs("../..")), env: []string{"GIT_DIR=" + repository, "GIT_WORK_TREE=.", "GIT_INDEX_FILE=" + filepath.Join(repository, "index")}}
	git.env = append(git.env, "GIT_CONFIG_GLOBAL="+os.DevNull)
	git.run(t, "git", "init")
	git.run(t, "git", "add", "--all")
	git.run(t, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message", "The working tree")
	git.run(t, "git", "tag", release)

	dependencies := proxyOf(strings.TrimSpace(shell{}.run(t, "go", "env", "GOMODCACHE")))
	cache := install(t, "GOPROXY="+dependencies, "GONOPROXY="+module, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+fileURL(repository)+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)

	// The go command has made the module's zip on the way, just as a proxy does.
	require.FileExists(t, filepath.Join(cache, "cache", "download", module, "@v", release+".zip"))
	install(t, "GOPROXY="+proxyOf(cache)+","+dependencies, "GONOPROXY=none", "GOVCS=*:off")
}

// install installs and tries the programs, and returns the module cache that it filled.
func install(t *testing.T, env ...string) (cache string) {
	t.Helper()
	cache, bin := t.TempDir(), t.TempDir()
	// With -trimpath, what is compiled from one cache serves for the next.
	user := shell{dir: t.TempDir(), env: append(env, "GOMODCACHE="+cache, "GOBIN="+bin, "GOSUMDB=off", "GOWORK=off", "GOFLAGS=-modcacherw -trimpath")}
	user.run(t, "go", "install", module+"/cmd/logbook@"+release, module+"/examples/quickstart@"+release)

	assert.Contains(t, user.run(t, filepath.Join(bin, "quickstart")), "Stored 8 Events")
	command, sample := filepath.Join(bin, "logbook"), filepath.Join(cache, module+"@"+release, "examples", "quickstart", "events.json")
	assert.Contains(t, user.run(t, command, "--version"), release)
	assert.Contains(t, user.run(t, command, "import", "data", sample), "Created 8 objects")
	assert.Contains(t, user.run(t, command, "events", "data", "-A"), "NodeReady")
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
