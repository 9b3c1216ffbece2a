package store_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store"
)

func TestATransactionSpansCollectionsAndReadsItsOwnWrites(t *testing.T) {
	f, ctx := onDisk(t), t.Context()
	widgets := newCollection(t, f.db, widgetResource)
	f.create("old", "same")

	var widget *Widget
	err := f.db.Transact(ctx, func(tx *store.Tx) (err error) {
		events := f.events.In(tx)
		widget, err = widgets.In(tx).Create(newWidget("w", 7))
		require.NoError(t, err)
		_, err = events.Update(newEvent("ns", "same"))
		require.NoError(t, err)
		_, err = events.Delete("ns", "old", nil)
		require.NoError(t, err)

		staged, err := widgets.In(tx).Get("", "w")
		require.NoError(t, err)
		assert.Equal(t, 7, staged.Size)
		_, err = events.Get("ns", "old")
		assert.True(t, apierrors.IsNotFound(err))
		assert.Equal(t, "3", f.db.Stats().Revision.String(), "others see nothing yet")
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, "4", widget.ResourceVersion)

	f.reopen()
	expect(t, f.watchFrom("3"), "DELETED old@5")
	assert.Equal(t, []string{"same@3"}, brief(f.list(options{}).Items...))
}

func TestATransactionRunsAgainIfWhatItReadHasChanged(t *testing.T) {
	for name, interfere := range map[string]func(*fixture){
		"an object it read is updated":            func(f *fixture) { f.update("read") },
		"an object it missed is created":          func(f *fixture) { f.create("absent") },
		"the same, and its snapshot is compacted": func(f *fixture) { f.compact(f.update("read")) },
	} {
		t.Run(name, func(t *testing.T) {
			f, runs := inMemory(t), 0
			f.create("read")
			require.NoError(t, f.db.Transact(t.Context(), func(tx *store.Tx) error {
				_, _ = f.events.In(tx).Get("ns", "read")
				_, _ = f.events.In(tx).Get("ns", "absent")
				runs++
				if runs == 1 {
					interfere(f)
				}
				_, err := f.events.In(tx).Create(newEvent("ns", "written"))
				return err
			}))
			assert.Equal(t, 2, runs)
			assert.Equal(t, "4", f.get("written").ResourceVersion)
		})
	}
}

func TestNoReaderSeesHalfATransaction(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		f.create("a", "b", "c")
		move := func(tx *store.Tx, from, to string) error {
			events := f.events.In(tx)
			source, err1 := events.Get("ns", from)
			target, err2 := events.Get("ns", to)
			if err := errors.Join(err1, err2); err != nil {
				return err
			}
			source.Count--
			target.Count++
			_, err1 = events.Update(source)
			_, err2 = events.Update(target)
			return errors.Join(err1, err2)
		}
		var movers sync.WaitGroup
		for _, pair := range [][2]string{{"a", "b"}, {"b", "c"}, {"a", "c"}} {
			movers.Go(func() {
				for range 100 {
					assert.NoError(t, f.db.Transact(t.Context(), func(tx *store.Tx) error { return move(tx, pair[0], pair[1]) }))
					list, err := f.events.List(t.Context(), "ns", options{})
					if assert.NoError(t, err) {
						assert.Zero(t, list.Items[0].Count+list.Items[1].Count+list.Items[2].Count)
					}
				}
			})
		}
		movers.Wait()
		assert.EqualValues(t, 200, f.get("c").Count)
	})
}

func TestAListConflictsOnlyOnWhatItSelects(t *testing.T) {
	reason := func(r string) func(*corev1.Event) { return func(e *corev1.Event) { e.Reason, e.Type = r, r } }
	for name, c := range map[string]struct {
		interfere func(*fixture)
		runs      int
	}{
		"one that it selects changes":    {func(f *fixture) { f.update("in") }, 2},
		"one that it selects is deleted": {func(f *fixture) { f.delete("in") }, 2},
		"one leaves the selection":       {func(f *fixture) { f.modify("in", reason("y")) }, 2},
		"one enters the selection":       {func(f *fixture) { f.modify("out", reason("x")) }, 2},
		"the same, and it is compacted":  {func(f *fixture) { f.compact(f.modify("out", reason("x"))) }, 2},
		"another changes":                {func(f *fixture) { f.update("out") }, 1},
		"another is created":             {func(f *fixture) { f.create("new") }, 1},
		"another is deleted":             {func(f *fixture) { f.delete("out") }, 1},
		"one appears in another namespace": {func(f *fixture) {
			e := newEvent("elsewhere", "in")
			reason("x")(e)
			must(f.events.Create(f.t.Context(), e))
		}, 1},
	} {
		for _, selector := range []string{"reason=x", "type=x"} { // with an index, and without
			t.Run(name+"/"+selector, func(t *testing.T) {
				f, runs := inMemory(t), 0
				f.create("in", "out")
				f.modify("in", reason("x"))
				require.NoError(t, f.db.Transact(t.Context(), func(tx *store.Tx) error {
					must(f.events.In(tx).List("ns", options{FieldSelector: selector}))
					runs++
					if runs == 1 {
						c.interfere(f)
					}
					_, err := f.events.In(tx).Create(newEvent("ns", "written"))
					return err
				}))
				assert.Equal(t, c.runs, runs)
			})
		}
	}
}

func TestATransactionWithAListCommitsAmidSteadyWrites(t *testing.T) {
	f := onDisk(t)
	f.create(numbered(8)...)
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for _, name := range numbered(8) {
		writers.Go(func() {
			for ctx.Err() == nil {
				f.update(name)
			}
		})
	}
	runs := 0
	for i := range 50 {
		require.NoError(t, f.db.Transact(ctx, func(tx *store.Tx) error {
			runs++
			must(f.events.In(tx).List("ns", options{FieldSelector: "reason=x"}))
			_, err := f.events.In(tx).Create(newEvent("ns", fmt.Sprint("written-", i)))
			return err
		}))
	}
	assert.Equal(t, 50, runs)
}

func TestAFunctionThatConflictsWithItselfIsStoppedEarly(t *testing.T) {
	inTransaction := func(f *fixture, read func(store.TxCollection[*corev1.Event])) error {
		return f.db.Transact(f.t.Context(), func(tx *store.Tx) error {
			read(f.events.In(tx))
			f.update("a")
			_, err := f.events.In(tx).Create(newEvent("ns", "b"))
			return err
		})
	}
	for name, mistake := range map[string]func(*fixture) error{
		"after a Get": func(f *fixture) error {
			return inTransaction(f, func(events store.TxCollection[*corev1.Event]) { must(events.Get("ns", "a")) })
		},
		"after a List": func(f *fixture) error {
			return inTransaction(f, func(events store.TxCollection[*corev1.Event]) { must(events.List("ns", options{})) })
		},
		"in Modify": func(f *fixture) error {
			_, err := f.events.Modify(f.t.Context(), "ns", "a", func(e *corev1.Event) error {
				e.Reason = f.update("a")
				return nil
			})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := inMemory(t)
			f.create("a")
			err := mistake(f)
			assert.Equal(t, 400, codeOf(t, err))
			assert.ErrorContains(t, err, `conflicts with itself: it depends on "/registry/events/ns/a"`)
			assert.EqualValues(t, 5, f.get("a").Count)
		})
	}
}

func TestOnePlainWriteAfterManyRivalsIsNoSelfConflict(t *testing.T) {
	f, runs := inMemory(t), 0
	f.create("a")
	_, err := f.events.Modify(t.Context(), "ns", "a", func(e *corev1.Event) error {
		runs++
		var rival sync.WaitGroup
		if runs <= 4 {
			rival.Go(func() { f.update("a") })
		} else if runs == 5 {
			f.update("a")
		}
		rival.Wait()
		e.Reason = "done"
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, 6, runs)
}

func TestATransactionThatListsCommitsBesideSteadyExpiry(t *testing.T) {
	resource := eventResource()
	resource.TTL = 5 * time.Millisecond
	f := (&fixture{t: t, dir: t.TempDir(), resource: resource}).open()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for writer := range 32 {
		writers.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				_, _ = f.events.Create(ctx, newEvent("ns", fmt.Sprint(writer, "-", i)))
			}
		})
	}
	for i := range 100 {
		require.NoError(t, f.db.Transact(ctx, func(tx *store.Tx) error {
			must(f.events.In(tx).List("ns", options{FieldSelector: "reason=x"}))
			_, err := f.events.In(tx).Create(newEvent("ns", fmt.Sprint("written-", i)))
			return err
		}))
	}
}

func TestAnOlderCopyCannotUndoAWriteOfTheSameTransaction(t *testing.T) {
	f := inMemory(t)
	f.create("a")
	err := f.db.Transact(t.Context(), func(tx *store.Tx) error {
		first, second := must(f.events.In(tx).Get("ns", "a")), must(f.events.In(tx).Get("ns", "a"))
		first.Count, second.Reason = 1, "x"
		must(f.events.In(tx).Update(first))
		_, err := f.events.In(tx).Update(second)
		return err
	})
	assert.Equal(t, 409, codeOf(t, err))
	assert.ErrorContains(t, err, "go on from the object that the last write returned")
}

func TestMisuseOfATransaction(t *testing.T) {
	f, other, ctx := inMemory(t), inMemory(t), t.Context()
	f.create("a")
	var leaked *store.Tx
	err := f.db.Transact(ctx, func(tx *store.Tx) error {
		leaked = tx
		_, err := other.events.In(tx).Get("ns", "a")
		require.ErrorContains(t, err, "different DBs")

		_, err = f.events.In(tx).List("ns", options{ResourceVersion: "2"})
		return err
	})
	require.ErrorContains(t, err, "this call reads the latest state")

	for _, tx := range []*store.Tx{leaked, nil} {
		_, err = f.events.In(tx).Create(newEvent("ns", "b"))
		require.ErrorContains(t, err, "the transaction is not open")
	}

	err = f.db.Transact(ctx, func(tx *store.Tx) error {
		for _, name := range numbered(4097) {
			if _, err := f.events.In(tx).Create(newEvent("ns", name)); err != nil {
				return err
			}
		}
		return nil
	})
	assert.True(t, apierrors.IsRequestEntityTooLargeError(err), "%v", err)
	assert.Equal(t, "2", f.db.Stats().Revision.String())
}
