package bench_test

import (
	"context"
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"k8s.io/apiserver/pkg/storage"

	"github.com/logbook/logbook/bench"
)

const asCommand = "BENCH_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) == "" {
		goleak.VerifyTestMain(m)
	}
	own, peer, crasher := bench.Logbook(), bench.Logbook(), bench.Logbook()
	own.Name, peer.Name, peer.Peer, crasher.Name = "<own>", "peer", true, "crasher"
	crasher.Open = func(context.Context, string, bench.Resource) (storage.Interface, func() error, error) {
		panic("on purpose")
	}
	bench.Main(bench.Suite{Backends: []bench.Backend{own, peer, crasher}, Goals: []bench.Goal{
		{Backend: own.Name, Row: "Create/writers=2", Ratio: 1000},
		{Backend: own.Name, Row: "WriteToWatcher/p50", AtMost: float64(time.Minute)},
		{Backend: own.Name, Row: "Get", Ratio: 1},
	}})
}

func runCommand(t *testing.T, args ...string) (code int, output string, read func(name string) string) {
	out := t.TempDir()
	cmd := exec.Command(os.Args[0], append([]string{"-duration=20ms", "-creators=2", "-dir", t.TempDir(), "-out", out}, args...)...)
	cmd.Env = append(os.Environ(), asCommand+"=yes")
	text, _ := cmd.CombinedOutput()
	return cmd.ProcessState.ExitCode(), string(text), func(name string) string {
		content, err := os.ReadFile(filepath.Join(out, name))
		require.NoError(t, err)
		return string(content)
	}
}

func TestTheCommandWritesItsThreeReports(t *testing.T) {
	code, output, read := runCommand(t, "-runs=2", "-workloads=create,latency", "-backends=<own>,peer")
	require.Zero(t, code, output)
	assert.Contains(t, output, "run 2 of 2: peer: latency")

	assert.Len(t, regexp.MustCompile(`(?m)^Benchmark\S+/backend=\S+ 1 [\d.]+ \S+$`).FindAllString(read("results.txt"), -1), 2*(1+2*3))
	table := read("table.md")
	assert.Regexp(t, `Limit: append and sync +\| \d+ ops/s`, table)
	assert.Regexp(t, `Create/writers=2 +\| [\d.]+ ops/s \([\d.]+x\) +\| [\d.]+ ops/s +\|`, table)
	assert.Regexp(t, `Create/writers=2 .* 1000x .* MISSED`, table)
	assert.Regexp(t, `WriteToWatcher/p50 .* at most 60000 ms .* met`, table)
	assert.NotContains(t, table, "Get")

	var chart struct {
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(read("chart.svg")), &chart))
	assert.Contains(t, chart.Texts, "WriteToWatcher/p99")
	assert.Contains(t, chart.Texts[0], "<own>")
}

func TestACrashFailsOnlyItsOwnRows(t *testing.T) {
	code, output, read := runCommand(t, "-runs=1", "-workloads=create", "-backends=crasher,peer")
	assert.Equal(t, 1, code)
	assert.Regexp(t, `FAILED: crasher, create: .*on purpose`, output)
	assert.Contains(t, read("results.txt"), "backend=peer")
}

func TestBadFlagsAreNamed(t *testing.T) {
	for flag, message := range map[string]string{
		"-kind=cats": `no kind "cats"`, "-backends=x": `no backend "x"`, "-workloads=x": `no workload "x"`,
		"-runs=0": "-runs must be positive", "-creators=a": "-creators", "stray": "not a flag",
	} {
		code, output, _ := runCommand(t, flag)
		assert.Equal(t, 2, code, flag)
		assert.Contains(t, output, message)
	}
}
