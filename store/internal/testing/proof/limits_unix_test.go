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
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/log/disk"
)

// inOwnProcess runs the body of a test that changes a setting of the whole process.
func inOwnProcess(t *testing.T, body func()) {
	t.Helper()
	const variable = "LOGBOOK_PROOF_ALONE"
	if os.Getenv(variable) != "" {
		body()
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$", fmt.Sprint("-soak=", *soak))
	child.Env = append(os.Environ(), variable+"=1")
	output, err := child.CombinedOutput()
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
		for size := uint64(0); size < 500_000; size += uint64(scale(70_001, 10_001)) {
			fillDisk(t, newRig(t.TempDir()), size)

			journalFirst := newRig(t.TempDir())
			journalFirst.options.SegmentBytes = disk.DefaultOptions().SegmentBytes
			fillDisk(t, journalFirst, size)
		}
	})
}

func fillDisk(t *testing.T, r *rig, size uint64) {
	t.Helper()
	p, ctx := newPromises(), t.Context()
	lift := limitFiles(t, size)
	db, err := r.open()
	if err == nil {
		for err == nil {
			var facts []fact
			facts, err = db.step(ctx, "lone")
			require.NoError(t, p.add(facts...))
		}
		assert.True(t, apierrors.IsServiceUnavailable(err) || apierrors.IsInternalError(err), "%v", err)
		require.NoError(t, p.verify(ctx, db), "reads must go on")
		_ = db.Close() // it may lack the room for a checkpoint
		require.NoError(t, p.keptBy(ctx, r.readOnly()), "reading needs no room")
	}
	require.ErrorContains(t, err, syscall.EFBIG.Error())
	require.ErrorContains(t, err, r.dir)

	lift()
	require.NoError(t, p.outlivedBy(ctx, r, 12), "with a limit of %d", size)
}

func TestFilesArePrivateWhateverTheUmask(t *testing.T) {
	t.Parallel()
	inOwnProcess(t, func() {
		syscall.Umask(0)
		top := filepath.Join(t.TempDir(), "new")
		require.NoError(t, newPromises().outlivedBy(t.Context(), newRig(filepath.Join(top, "data")), 30))

		modes := map[string]fs.FileMode{}
		require.NoError(t, filepath.Walk(top, func(_ string, info fs.FileInfo, err error) error {
			if err == nil {
				modes[info.Name()] = info.Mode().Perm()
			}
			return err
		}))
		assert.Equal(t, map[string]fs.FileMode{
			"new": 0o700, "data": 0o700, "lock": 0o600, archiveName: 0o600, "journal-0": 0o600, "journal-1": 0o600,
		}, modes)
	})
}
