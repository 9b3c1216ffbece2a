package mirror

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/txsize"
)

// Purge unfollows a source, and deletes its position and all its objects,
// archived ones too. Watchers see them DELETED. If it is interrupted, call it
// again. Other mirrors on the same DB must unfollow the source first.
func (m *Mirror[T]) Purge(ctx context.Context, name string) error {
	if err := m.purge(ctx, name); err != nil {
		return fmt.Errorf("source %q: %w", name, err)
	}
	return nil
}

func (m *Mirror[T]) purge(ctx context.Context, source string) error {
	if err := checkName(source); err != nil {
		return err
	}
	m.Unfollow(source)
	from, err := m.position(ctx, source)
	if err != nil {
		return err
	}
	// The position goes first, so that half a purge cannot be resumed from. Nothing
	// here stores a value, so it works on a full database.
	if err := m.move(ctx, source, from, position{}, func(*store.Tx, writer[T]) error { return nil }); err != nil {
		return err
	}
	if err := m.deleteObjects(ctx, source); err != nil {
		return err
	}
	receipts, err := m.target.present(ctx, source) // only an archive of Events has any left
	if err != nil {
		return err
	}
	return purgeEach(ctx, m, source, receipts, func(_ *store.Tx, w writer[T], r ref) error { return w.remove(r) })
}

func (m *Mirror[T]) deleteObjects(ctx context.Context, source string) error {
	var names []types.NamespacedName
	err := m.stored.each(ctx, source, func(obj T) {
		names = append(names, types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()})
	})
	if err != nil {
		return err
	}
	return purgeEach(ctx, m, source, names, func(tx *store.Tx, _ writer[T], name types.NamespacedName) error {
		_, err := m.collection.In(tx).Delete(name.Namespace, name.Name, nil)
		if apierrors.IsNotFound(err) { // it has just expired
			return nil
		}
		return err
	})
}

// purgeEach stages each item, in transactions that fail if the source has a position again.
func purgeEach[T codec.Object, Item any](ctx context.Context, m *Mirror[T], source string, items []Item, stage func(*store.Tx, writer[T], Item) error) error {
	job := txsize.Job[Item]{Max: batchChanges, Commit: func(ctx context.Context, batch []Item) (int, error) {
		return len(batch), m.move(ctx, source, position{}, position{}, func(tx *store.Tx, w writer[T]) error {
			for _, item := range batch {
				if err := stage(tx, w, item); err != nil {
					return err
				}
			}
			return nil
		})
	}}
	_, err := job.Run(ctx, items)
	return err
}
