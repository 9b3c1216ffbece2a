package proof_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

func TestAKillAtEachStepOfALiveShrink(t *testing.T) {
	t.Parallel()
	h, want := newHarness(t.TempDir()), newExpected()
	nth := int64(1)
	for ; ; nth += tier.Pick[int64](4, 1, 1) {
		interrupted := kill(t, childConfig{Dir: h.dir, Phase: shrinking, Nth: nth}, time.Minute, want)
		require.NoError(t, want.reopenAndVerify(t.Context(), h.readOnly()), "killed at step %d", nth)
		if !interrupted[shrinking] {
			break
		}
	}
	require.NoError(t, want.reopenAndWrite(t.Context(), h, 1))
	assert.NoFileExists(t, h.path("logbook.db.shrink"))
	t.Logf("a shrink was killed at each of %d steps", nth-1)
	assert.Greater(t, nth, int64(15))
}

// What is written after a shrink goes to the new file, and must not be lost with its name.
func TestPowerLossOfDirectoryEntriesInALiveShrink(t *testing.T) {
	t.Parallel()
	ctx, before, source := t.Context(), newExpected(), newHarness(t.TempDir())
	require.NoError(t, before.reopenAndWrite(ctx, source, 14))
	files := source.readFiles(t)
	var after *expected
	dirProof{
		prepare: func(h *harness) {
			require.NoError(t, os.MkdirAll(h.dir, 0o700))
			h.install(t, files)
		},
		run: func(h *harness, done func()) error {
			after = before.clone()
			return h.with(func(db database) error {
				if err := db.Shrink(ctx); err != nil {
					return err
				}
				defer done()
				return db.runSteps(ctx, 26, after) // through two compactions, and both files of the journal
			})
		},
		skip:   tier.Pick(0, 2, 0),
		during: func(h *harness, _ crashState) error { return before.clone().reopenAndWrite(ctx, h, 1) },
		after:  func(h *harness, _ crashState) error { return after.clone().reopenAndWrite(ctx, h, 1) },
	}.check(t)
}

func TestShrinksBesideWritesReadsAndCompaction(t *testing.T) {
	t.Parallel()
	for _, closeToReplace := range []bool{false, true} {
		h, want := newHarness(t.TempDir()), newExpected()
		h.options.CheckpointBytes, h.options.CloseToReplace = 4<<10, closeToReplace
		db := h.mustOpen(t)

		var mu sync.Mutex // guards want
		group, ctx := errgroup.WithContext(t.Context())
		shrinks := make(chan struct{})
		repeat := func(task func() error) {
			group.Go(func() (err error) {
				for open := true; open && err == nil; err = task() {
					select {
					case _, open = <-shrinks:
					default:
					}
				}
				return err
			})
		}
		for i := range 2 {
			repeat(func() error {
				changes, err := db.step(ctx, fmt.Sprint("writer", i))
				mu.Lock()
				defer mu.Unlock()
				return errors.Join(err, want.add(changes...))
			})
		}
		repeat(func() error {
			if _, err := db.compactBehind(ctx); err != nil {
				return err
			}
			_, err := newExpected().replay(ctx, db)
			return err
		})
		group.Go(func() (err error) {
			defer close(shrinks)
			for left := tier.Pick(3, 10, 300); left > 0 && err == nil; left-- {
				err = db.Shrink(ctx)
			}
			return err
		})
		require.NoError(t, group.Wait())
		require.NoError(t, errors.Join(db.Close(), want.reopenAndWrite(t.Context(), h, 1)))
	}
}

// hookedContext calls a function whenever it is asked whether it has ended, as a shrink does before each step.
type hookedContext struct {
	context.Context
	hook func() error
}

func (c hookedContext) Err() error {
	return c.hook()
}

func TestClosingEndsAShrink(t *testing.T) {
	t.Parallel()
	h, want := newHarness(t.TempDir()), newExpected()
	db := h.mustOpen(t)
	require.NoError(t, db.runSteps(t.Context(), 3, want))

	closed := make(chan error)
	startClosing := sync.OnceFunc(func() { go func() { closed <- db.Close() }() })
	ctx := hookedContext{t.Context(), func() error {
		if _, err := os.Stat(filepath.Join(h.dir, "logbook.db.shrink")); err == nil {
			startClosing()
		}
		return nil
	}}
	var err error
	for err == nil {
		err = db.Shrink(ctx)
	}
	assert.ErrorIs(t, err, store.ErrClosed)
	require.NoError(t, <-closed)
	assert.NoFileExists(t, h.path("logbook.db.shrink"))
	require.NoError(t, want.reopenAndWrite(t.Context(), h, 1))
}
