package store_test

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/logbook/logbook/store"
)

// consumeThrough runs the consumer "c" until it has handled the change that is described as last.
// It returns what it handled. The change after that must exist, and stays unhandled.
func (f *fixture) consumeThrough(last string) (handled []string) {
	f.t.Helper()
	err := f.events.Consume(f.t.Context(), "c", func(_ *store.Tx, change store.Change[*corev1.Event]) error {
		if len(handled) > 0 && handled[len(handled)-1] == last {
			return assert.AnError
		}
		handled = append(handled, fmt.Sprint(change.Type, " ", change.Object.Name))
		return nil
	})
	require.Equal(f.t, assert.AnError, err)
	return handled
}

// consumeAll runs the consumer "c", in a bubble of synctest, until it has nothing left to do.
func (f *fixture) consumeAll() (handled []string, _ error) {
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Second)
	defer cancel()
	err := f.events.Consume(ctx, "c", func(_ *store.Tx, change store.Change[*corev1.Event]) error {
		handled = append(handled, fmt.Sprint(change.Type, " ", change.Object.Name))
		return nil
	})
	return handled, err
}

func TestAConsumerGoesOnAfterARestartWhereItStopped(t *testing.T) {
	f := onDisk(t)
	f.create("a", "b", "c")
	assert.Equal(t, []string{"ADDED a"}, f.consumeThrough("ADDED a"))
	f.delete("b")
	f.update("a")
	f.create("d")
	f.reopen()
	assert.Equal(t, []string{"ADDED b", "ADDED c", "DELETED b"}, f.consumeThrough("DELETED b"))
	f.reopen()
	assert.Equal(t, []string{"MODIFIED a"}, f.consumeThrough("MODIFIED a"))
}

func TestTheWritesOfAConsumerThatFailsAreNotKept(t *testing.T) {
	f := inMemory(t)
	widgets := newCollection(t, f.db, widgetResource)
	f.create("a", "b")
	err := f.events.Consume(t.Context(), "c", func(tx *store.Tx, change store.Change[*corev1.Event]) error {
		must(widgets.In(tx).Create(newWidget(change.Object.Name, 1)))
		if change.Object.Name == "b" {
			return assert.AnError
		}
		return nil
	})
	require.Equal(t, assert.AnError, err)
	assert.Len(t, must(widgets.List(t.Context(), "", options{})).Items, 1)
}

func TestHistoryIsKeptForAConsumerUntilItIsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged strings.Builder
		f := inMemory(t, store.WithLogger(slog.New(slog.NewTextHandler(&logged, nil))))
		f.create("a")
		must(f.consumeAll())
		f.update("a")
		f.delete("a")
		time.Sleep(time.Hour)
		synctest.Wait()
		assert.Contains(t, logged.String(), "consumer=/registry/events/c")
		assert.Equal(t, []string{"MODIFIED a", "DELETED a"}, must(f.consumeAll()))

		f.create("b")
		last := f.update("b")
		require.NoError(t, f.events.DeleteConsumer(t.Context(), "c"))
		time.Sleep(time.Hour)
		assert.Equal(t, last, f.db.Stats().Floor.String())
		assert.Equal(t, 404, codeOf(t, f.events.DeleteConsumer(t.Context(), "c")))
	})
}

func TestAConsumerOfAQuietCollectionKeepsNoHistoryAndMissesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, ctx := inMemory(t), t.Context()
		must(f.consumeAll())
		widgets := newCollection(t, f.db, widgetResource)
		must(widgets.Create(ctx, newWidget("w", 1)))
		last := must(widgets.Update(ctx, newWidget("w", 2))).ResourceVersion
		time.Sleep(time.Hour)
		assert.Equal(t, last, f.db.Stats().Floor.String())

		f.compact(must(widgets.Update(ctx, newWidget("w", 3))).ResourceVersion)
		f.create("a")
		assert.Equal(t, []string{"ADDED a"}, must(f.consumeAll()))
	})
}

func TestCompactionsDoNotStopAConsumerInItsFirstScan(t *testing.T) {
	f := onDisk(t)
	widgets, names := newCollection(t, f.db, widgetResource), numbered(600) // more than one chunk of a scan
	f.create(names...)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var compactions sync.WaitGroup
	require.NoError(t, f.events.Consume(ctx, "c", func(tx *store.Tx, change store.Change[*corev1.Event]) error {
		i := slices.Index(names, change.Object.Name)
		if i%100 == 50 {
			names[i] = "" // only once, though this runs again
			compactions.Go(func() { f.compact(f.db.Stats().Revision.String()) })
		}
		if i == len(names)-1 {
			stop()
		}
		_, err := widgets.In(tx).Create(newWidget(change.Object.Name, 1))
		return err
	}))
	compactions.Wait()
	assert.Len(t, must(widgets.List(t.Context(), "", options{})).Items, len(names)-1)
}

func TestASlowConsumerGetsThroughItsFirstScanInABusyDatabase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, runs := inMemory(t), 0
		widgets := newCollection(t, f.db, widgetResource)
		f.create("a", "b")
		ctx, stop := context.WithTimeout(t.Context(), time.Hour)
		defer stop()
		require.NoError(t, f.events.Consume(ctx, "c", func(*store.Tx, store.Change[*corev1.Event]) error {
			runs++
			must(widgets.Create(t.Context(), newWidget(fmt.Sprint("w", runs), 1)))
			time.Sleep(10 * time.Minute)
			return nil
		}))
		assert.Equal(t, 2, runs)
	})
}

func TestAConsumerThatHasMissedAChangeSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := inMemory(t)
		f.create("a")
		must(f.consumeAll())
		f.compact(f.update("a"))
		_, err := f.consumeAll()
		assert.Equal(t, 410, codeOf(t, err))
		assert.ErrorContains(t, err, "delete it, and it starts again")

		require.NoError(t, f.events.DeleteConsumer(t.Context(), "c"))
		assert.Equal(t, []string{"ADDED a"}, must(f.consumeAll()))
	})
}

func TestAConsumerThatHadCaughtUpGoesOnAfterARestore(t *testing.T) {
	backup, restored := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "restored")
	f := onDisk(t)
	f.create("a", "b")
	f.consumeThrough("ADDED a")
	require.NoError(t, f.db.Backup(t.Context(), backup))
	require.NoError(t, store.Restore(t.Context(), backup, restored, store.RestoreOptions{}))

	f = (&fixture{t: t, dir: restored, resource: eventResource()}).open()
	f.create("c", "d")
	assert.Equal(t, []string{"ADDED b", "ADDED c"}, f.consumeThrough("ADDED c"))
}

func TestAConsumerEndsWithItsDatabaseAndNeedsAName(t *testing.T) {
	f := inMemory(t)
	f.create("a")
	closing := make(chan error, 1)
	closeDB := func(*store.Tx, store.Change[*corev1.Event]) error {
		go func() { closing <- f.db.Close() }()
		return nil
	}
	assert.Equal(t, 400, codeOf(t, f.events.Consume(t.Context(), "a/b", closeDB)))
	assert.Equal(t, 400, codeOf(t, f.events.Consume(t.Context(), "", closeDB)))
	assert.Equal(t, 400, codeOf(t, f.events.Consume(t.Context(), "c", nil)))
	assert.ErrorIs(t, f.events.Consume(t.Context(), "c", closeDB), store.ErrClosed)
	assert.NoError(t, <-closing)
}
