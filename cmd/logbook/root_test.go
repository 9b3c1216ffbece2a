package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store"
)

// everySubcommand returns a good command line of each, for dir.
func everySubcommand(t *testing.T, dir string) map[string][]string {
	t.Helper()
	lines := map[string][]string{}
	for _, line := range []string{"stats", "get pods", "history pod web", "changes", "events", "export", "check", "import -", "fold", "compact", "shrink"} {
		lines[strings.Fields(line)[0]] = on(dir, line)
	}
	for _, name := range []string{"backup", "restore"} {
		lines[name] = []string{name, dir, filepath.Join(t.TempDir(), "new")}
	}
	lines["serve"] = on(dir, "serve --must-exist --lock-wait 0 --listen-client-urls http://127.0.0.1:0")
	require.Len(t, lines, len(rootCommand(nil).Commands()))
	return lines
}

func TestATypoCreatesNothing(t *testing.T) {
	parent := t.TempDir()
	for _, dir := range []string{filepath.Join(parent, "typo"), parent} {
		for name, args := range everySubcommand(t, dir) {
			if name != "import" {
				try(t, args...).failed(t, exitFailed, dir+" holds no database")
			}
		}
	}
	assert.Empty(t, must(os.ReadDir(parent)))

	dir := fixture(t)
	try(t, "stats", filepath.Dir(dir)).failed(t, exitFailed, "but "+dir+" does")
}

func TestInUse(t *testing.T) {
	dir := t.TempDir()
	db := must(store.Open(dir))
	defer db.Close()
	for _, args := range everySubcommand(t, dir) {
		try(t, args...).failed(t, exitInUse, "in use")
	}
}

func TestDamage(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "damaged")
	require.NoError(t, os.CopyFS(dir, os.DirFS(fixture(t))))
	require.NoError(t, os.Remove(filepath.Join(dir, "journal-1")))
	for _, args := range everySubcommand(t, dir) {
		try(t, args...).failed(t, exitDamaged, "journal-1")
	}
}

func TestUsage(t *testing.T) {
	assert.Contains(t, logbook(t), "Exit codes")
	try(t, "evnets").failed(t, exitUsage, "Did you mean this?\n  events")
	try(t, "stats", "").failed(t, exitUsage, "argument 1 is empty")
	for name := range everySubcommand(t, "dir") {
		assert.Contains(t, logbook(t, name, "--help"), "Examples:\n")
		try(t, name).failed(t, exitUsage, "usage: logbook "+name)
		try(t, name, "--wrong").failed(t, exitUsage, "logbook "+name+" --help")
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	dir := fixture(t)
	for _, name := range []string{"export", "stats"} {
		var stderr strings.Builder
		assert.Equal(t, exitFailed, run(t.Context(), []string{name, dir}, nil, fullDisk{}, &stderr))
		assert.Contains(t, stderr.String(), "no space left")
	}
}

func TestInterrupt(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent an interrupt")
	}
	dir := filepath.Join(t.TempDir(), "new")
	cmd := exec.CommandContext(t.Context(), os.Args[0], "import", dir, "-")
	cmd.Env = append(os.Environ(), asCommand+"=1")
	stdin, stderr := must(cmd.StdinPipe()), must(cmd.StderrPipe())
	require.NoError(t, cmd.Start())
	must(io.WriteString(stdin, strings.Repeat(configMap("a", "1"), 20_000))) // more than a pipe holds, so it has begun to read

	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	assert.Contains(t, string(must(io.ReadAll(stderr))), "interrupted")
	assert.Error(t, cmd.Wait())
	assert.Equal(t, exitInterrupted, cmd.ProcessState.ExitCode())
	assert.NoDirExists(t, dir)
}

func TestOnlyLongWorkShowsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stderr strings.Builder
		c := newConsole(nil, io.Discard, &stderr)
		c.startProgress("Blinking").stop()

		p := c.startProgress("Working")
		time.Sleep(3 * time.Second)
		p.objects.Add(7)
		time.Sleep(3 * time.Second)
		p.stop()
		assert.Equal(t, "Working... 2s\nWorking... 5s, 7 objects\n", stderr.String())
	})
}
