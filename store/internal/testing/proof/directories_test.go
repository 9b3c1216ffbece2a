package proof_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/mvcc/backup"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// dirProof is an operation on a database's directory, and what must hold if power is lost.
type dirProof struct {
	// prepare, if set, makes files that are durable from the start.
	prepare func(*harness)
	// run does the operation, and calls done at the moment when its caller would rely on it.
	run func(h *harness, done func()) error
	// during and after check what a power loss before and after done has left.
	during, after func(*harness, crashState) error
	// skip is how many calls get no fault after each that gets one.
	skip int
}

// dbPath is where the database is, under the simulated root.
var dbPath = filepath.Join("parent", "data")

// check runs the operation undisturbed. Then it fails or kills it at each directory
// call in turn, and runs it again. It checks each distinct crash state of them all.
func (p dirProof) check(t *testing.T) {
	t.Helper()
	rebootRoot, checked := filepath.Join(t.TempDir(), "root"), map[string]bool{}
	checkAll := func(when string, fault dirFault, states []crashState, check func(*harness, crashState) error) {
		for _, state := range states {
			if key := when + state.String(); !checked[key] {
				checked[key] = true
				state.install(t, rebootRoot)
				require.NoError(t, check(newHarness(filepath.Join(rebootRoot, dbPath)), state), "power lost %s the operation, with fault %+v, left %v", when, fault, state)
			}
		}
	}
	try := func(fault dirFault) (calls int) {
		during, after, calls := p.simulate(t, fault)
		checkAll("during", fault, during, p.during)
		checkAll("after", fault, after, p.after)
		return calls
	}
	calls := try(dirFault{})
	for nth := 1; nth <= calls && !testing.Short(); nth += 1 + p.skip {
		try(dirFault{Nth: nth})
		try(dirFault{Nth: nth, Kill: true})
	}
	t.Logf("%d directory calls, %d crash states", calls, len(checked))
}

func (p dirProof) simulate(t *testing.T, fault dirFault) (during, after []crashState, calls int) {
	t.Helper()
	root := t.TempDir()
	h := newHarness(filepath.Join(root, dbPath))
	if p.prepare != nil {
		p.prepare(h)
	}
	dirs := newSimulatedDirs(t, root)
	dirs.attach(&h.options)
	if p.prepare == nil {
		require.NoError(t, dirs.Mkdir(filepath.Dir(h.dir))) // as a caller would, with no sync
	}
	done := func() { during, after = dirs.crashes, dirs.losePower() }

	dirs.calls, dirs.fault = 0, fault
	err := p.run(h, done)
	if fault.Nth > 0 {
		require.ErrorIs(t, err, syscall.EIO, "%+v was not reported", fault)
		dirs.fault = dirFault{}
		err = p.run(h, done)
	}
	if errors.Is(err, fs.ErrExist) && fault.Nth > 0 { // a copy that failed only in its last sync is whole, and is not overwritten
		return append(dirs.crashes, dirs.losePower()...), nil, dirs.calls
	}
	require.NoError(t, err, "after %+v", fault)
	require.NotEmpty(t, after)
	return during, after, dirs.calls
}

func TestPowerLossOfDirectoryEntriesInACreation(t *testing.T) {
	t.Parallel()
	ctx, want := t.Context(), newExpected()
	dirProof{
		run: func(h *harness, done func()) error {
			return h.with(func(db database) error {
				defer done()
				return db.runSteps(ctx, 1, want)
			})
		},
		during: func(h *harness, _ crashState) error { return newExpected().reopenAndWrite(ctx, h, 1) },
		after:  func(h *harness, _ crashState) error { return want.clone().reopenAndWrite(ctx, h, 1) },
	}.check(t)
}

// A backup, a restore and an import differ only in the image that they give to disk.Write.
func TestPowerLossOfDirectoryEntriesInACopy(t *testing.T) {
	t.Parallel()
	ctx, want, source := t.Context(), newExpected(), newHarness(t.TempDir()).mustOpen(t)
	require.NoError(t, source.runSteps(ctx, 3, want))
	write := func(h *harness) error {
		return storetest.Inside(source.DB).Records().WithImage(ctx, mvcc.WithHistory, func(image record.Image) error {
			return disk.WriteWith(h.dir, image, h.options)
		})
	}
	isWhole := func(h *harness, _ crashState) error { return want.clone().reopenAndWrite(ctx, h, 1) }
	dirProof{
		run: func(h *harness, done func()) error {
			defer done()
			return write(h)
		},
		during: func(h *harness, state crashState) error {
			if _, finished := state[filepath.Join(dbPath, boltName)]; finished {
				return isWhole(h, state)
			}
			if files, _ := os.ReadDir(h.dir); len(files) > 0 { // the directory itself may be lost
				if err := h.with(func(database) error { return nil }); !errors.Is(err, store.ErrDamaged) {
					return errors.Join(errors.New("an unfinished copy must be refused as damaged"), err)
				}
			}
			if err := write(h); err != nil {
				return fmt.Errorf("the copy cannot be repeated: %w", err)
			}
			return isWhole(h, state)
		},
		after: isWhole,
	}.check(t)
}

func TestPowerLossOfDirectoryEntriesInAShrink(t *testing.T) {
	tier.SkipIfShort(t)
	t.Parallel()
	ctx, want, source := t.Context(), newExpected(), newHarness(t.TempDir())
	require.NoError(t, source.mustOpen(t).runSteps(ctx, 14, want))
	crashed := source.readFiles(t) // so that the shrink must first finish the journal

	const sharedMode fs.FileMode = 0o660
	var shrunk fileSet
	isWhole := func(h *harness, state crashState) error {
		for _, name := range dataFiles {
			if mode := state[filepath.Join(dbPath, name)].mode; mode != sharedMode && runtime.GOOS != "windows" {
				return fmt.Errorf("%s has lost its mode, and is %v", name, mode)
			}
		}
		if err := want.clone().reopenAndVerify(ctx, h.readOnly()); err != nil {
			return err
		}
		if err := store.Shrink(ctx, h.dir); err != nil {
			return fmt.Errorf("the shrink cannot be repeated: %w", err)
		}
		return want.clone().reopenAndWrite(ctx, h, 1)
	}
	dirProof{
		prepare: func(h *harness) {
			require.NoError(t, os.MkdirAll(h.dir, 0o700))
			h.install(t, crashed)
			for _, name := range dataFiles {
				require.NoError(t, os.Chmod(h.path(name), sharedMode))
			}
		},
		run: func(h *harness, done func()) error {
			err := backup.Shrink(ctx, h.dir, h.options)
			shrunk = h.readFiles(t)
			done()
			return err
		},
		skip:   tier.Pick(0, 4, 0),
		during: isWhole,
		after: func(h *harness, state crashState) error {
			require.Equal(t, shrunk, h.readFiles(t), "an old file has come back")
			return isWhole(h, state)
		},
	}.check(t)
}
