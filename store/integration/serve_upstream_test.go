//go:build kubernetes

package integration

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/logbook/logbook/store/integration/internal/testserver" // so that a change there runs these tests again
)

const (
	upstreamStorage = "k8s.io/apiserver/pkg/storage/"
	ownInternal     = "github.com/logbook/logbook/store/integration/internal/"
)

// TestKubernetesOwnStorageTestsPassOnTheServer runs the test files of upstream's etcd3 store and of
// its cacher. They are compiled from the module cache with one change: where they get their etcd from.
func TestKubernetesOwnStorageTestsPassOnTheServer(t *testing.T) {
	t.Parallel()
	source := filepath.Join(goCommand(t, "list", "-m", "-f", "{{.Dir}}", "k8s.io/apiserver"), "pkg", "storage")
	overlay := redirectToOwnServer(t, source)
	for _, pkg := range []string{"etcd3", "cacher"} {
		t.Run(pkg, func(t *testing.T) {
			t.Parallel()
			program := filepath.Join(t.TempDir(), "upstream.test")
			goCommand(t, "test", "-c", "-vet=off", "-tags=invariants", "-overlay", overlay, "-o", program, ownInternal+pkg)
			require.NotContains(t, goCommand(t, "list", "-test", "-deps", "-overlay", overlay, ownInternal+pkg), upstreamStorage+"etcd3/testserver")

			names := testsOnEtcd(t, filepath.Join(source, pkg))
			cmd := exec.CommandContext(t.Context(), program, "-test.v", "-test.timeout=20m", "-test.run=^("+strings.Join(names, "|")+")$")
			cmd.Dir = filepath.Join(source, pkg)
			output, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", strings.Join(regexp.MustCompile(`(?m)^\s*(--- FAIL|panic:|\w+\.go:\d+:).{0,300}`).FindAllString(string(output), -1), "\n"))
			for _, name := range names {
				passed := strings.Contains(string(output), "\n--- PASS: "+name+" ")
				assert.True(t, passed, name)
			}
			t.Logf("%d tests, and %d subtests", len(names), strings.Count(string(output), " --- PASS: "))
		})
	}
}

func goCommand(t testing.TB, args ...string) string {
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s", &stderr)
	return strings.TrimSpace(string(output))
}

// redirectToOwnServer returns an overlay in which upstream's packages stand beside internal/testserver, and import that.
func redirectToOwnServer(t *testing.T, source string) (path string) {
	redirect := strings.NewReplacer(
		upstreamStorage+`etcd3/testserver"`, ownInternal+`testserver"`,
		upstreamStorage+`etcd3/testing"`, ownInternal+`etcd3/testing"`)
	dir, files := t.TempDir(), map[string]string{}
	for _, pkg := range []string{"etcd3", "etcd3/testing", "cacher"} {
		for _, original := range must(filepath.Glob(filepath.Join(source, pkg, "*.go"))) {
			redirected := must(os.CreateTemp(dir, ""))
			must(redirect.WriteString(redirected, string(must(os.ReadFile(original)))))
			require.NoError(t, redirected.Close())
			files[must(filepath.Abs(filepath.Join("internal", pkg, filepath.Base(original))))] = redirected.Name()
		}
	}
	path = filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(path, must(json.Marshal(map[string]any{"Replace": files})), 0o600))
	return path
}

// testsOnEtcd returns the tests of a package that start an etcd.
func testsOnEtcd(t *testing.T, dir string) (names []string) {
	test := regexp.MustCompile(`(?ms)^func (Test\w+)\(t \*testing\.T\) \{$.*?^\}$`)
	startsEtcd := regexp.MustCompile(`testSetup|RunEtcd|[eE]tcdTestStorage|Etcd3TestClientServer`)
	for _, file := range must(filepath.Glob(filepath.Join(dir, "*_test.go"))) {
		for _, match := range test.FindAllStringSubmatch(string(must(os.ReadFile(file))), -1) {
			if startsEtcd.MatchString(match[0]) {
				names = append(names, match[1])
			} else {
				require.NotContains(t, match[0], "storagetesting.Run", "a test of the suite would be left out")
			}
		}
	}
	require.NotEmpty(t, names)
	return names
}
