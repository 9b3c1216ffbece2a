package mirror

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/batch"
	"github.com/logbook/logbook/store/internal/object"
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
	from, err := m.position(source)
	if err != nil {
		return err
	}
	// From here on there is no version to resume from, so half a purge cannot pass for a mirror.
	purging, nothing := m.newPosition("", ""), func(*object.Tx, writer[T]) error { return nil }
	if err := m.move(ctx, source, from, purging, nothing); err != nil {
		return err
	}
	if err := m.deleteObjects(ctx, source, purging); err != nil {
		return err
	}
	rest, err := m.target.present(ctx, source) // the receipts of an archive of Events
	if err != nil {
		return err
	}
	err = eachInBatches(ctx, m, source, purging, rest, func(_ *object.Tx, w writer[T], r ref) error { return w.remove(r) })
	if err != nil {
		return err
	}
	return m.move(ctx, source, purging, position{}, nothing)
}

func (m *Mirror[T]) deleteObjects(ctx context.Context, source string, at position) error {
	var names []types.NamespacedName
	err := copies[T]{m.db, m.collection}.each(ctx, source, func(obj T) {
		names = append(names, types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()})
	})
	if err != nil {
		return err
	}
	return eachInBatches(ctx, m, source, at, names, func(tx *object.Tx, _ writer[T], name types.NamespacedName) error {
		_, err := m.collection.In((*store.Tx)(tx)).Delete(name.Namespace, name.Name, nil)
		if apierrors.IsNotFound(err) { // it has just expired
			return nil
		}
		return err
	})
}

// eachInBatches stages each item, in transactions that leave the position as it is.
func eachInBatches[T codec.Object, Item any](
	ctx context.Context, m *Mirror[T], source string, at position, items []Item, stage func(*object.Tx, writer[T], Item) error,
) error {
	for size := batch.UpTo(batchChanges); len(items) > 0; {
		some := items[:min(len(items), size.Limit())]
		err := m.move(ctx, source, at, at, func(tx *object.Tx, w writer[T]) error {
			for _, item := range some {
				if err := stage(tx, w, item); err != nil {
					return err
				}
			}
			return nil
		})
		if size.Retry(len(some), err) {
			continue
		}
		if err != nil {
			return err
		}
		items = items[len(some):]
	}
	return nil
}
