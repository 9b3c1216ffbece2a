//go:build unix

package proof_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/log/disk"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// inOwnProcess runs the body of a test that changes a setting of the whole process.
func inOwnProcess(t *testing.T, body func()) {
	t.Helper()
	const variable = "LOGBOOK_PROOF_ALONE"
	if os.Getenv(variable) != "" {
		body()
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$", fmt.Sprint("-test.short=", testing.Short()))
	cmd.Env = append(os.Environ(), variable+"=1")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
}

// limitFiles makes the kernel refuse to write or grow any file past a size.
func limitFiles(t *testing.T, size uint64) (lift func()) {
	t.Helper()
	var before syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: before.Max}))
	return func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) }
}

func TestAFullDiskRefusesWritesAndLosesNothing(t *testing.T) {
	t.Parallel()
	inOwnProcess(t, func() {
		for size := uint64(0); size < 500_000; size += uint64(tier.Pick(250_001, 70_001, 10_001)) {
			fillDisk(t, newHarness(t.TempDir()), size)

			journalFirst := newHarness(t.TempDir())
			journalFirst.options.SegmentBytes = disk.DefaultOptions().SegmentBytes
			fillDisk(t, journalFirst, size)
		}
	})
}

func fillDisk(t *testing.T, h *harness, size uint64) {
	t.Helper()
	want, ctx := newExpected(), t.Context()
	lift := limitFiles(t, size)
	db, err := h.open()
	if err == nil {
		for err == nil {
			var changes []change
			changes, err = db.step(ctx, "lone")
			require.NoError(t, want.add(changes...))
		}
		requireFull(t, err)
		require.NoError(t, want.verify(ctx, db), "reads must go on")
		require.NoError(t, db.Close())
		require.NoError(t, want.reopenAndVerify(ctx, h.readOnly()), "reading needs no room")
		require.NoError(t, want.reopenAndVerify(ctx, h), "nor does a restart")
	}
	require.ErrorContains(t, err, syscall.EFBIG.Error())
	require.ErrorContains(t, err, h.dir)

	lift()
	require.NoError(t, want.reopenAndWrite(ctx, h, 12), "with a limit of %d", size)
}

func TestFilesArePrivateWhateverTheUmask(t *testing.T) {
	t.Parallel()
	inOwnProcess(t, func() {
		syscall.Umask(0)
		top := filepath.Join(t.TempDir(), "new")
		require.NoError(t, newExpected().reopenAndWrite(t.Context(), newHarness(filepath.Join(top, "data")), 30))

		modes := map[string]fs.FileMode{}
		require.NoError(t, filepath.Walk(top, func(_ string, info fs.FileInfo, err error) error {
			if err == nil {
				modes[info.Name()] = info.Mode().Perm()
			}
			return err
		}))
		assert.Equal(t, map[string]fs.FileMode{
			"new": 0o700, "data": 0o700, "lock": 0o600, reserveName: 0o600, boltName: 0o600, "journal-0": 0o600, "journal-1": 0o600,
		}, modes)
	})
}
