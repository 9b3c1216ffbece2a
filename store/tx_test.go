package store_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

func TestMisuseOfATransaction(t *testing.T) {
	f, other, ctx := inMemory(t), inMemory(t), t.Context()
	f.create("a")
	var leaked *store.Tx
	err := f.db.Transact(ctx, func(tx *store.Tx) error {
		leaked = tx
		_, err := other.events.In(tx).Get("ns", "a")
		require.ErrorContains(t, err, "different DBs")

		_, err = f.events.In(tx).Delete("ns", "a", nil)
		require.NoError(t, err)
		_, err = f.events.In(tx).Create(newEvent("ns", "a"))
		return err
	})
	require.ErrorContains(t, err, `"/registry/events/ns/a" is written twice`)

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
