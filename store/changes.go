package store

import (
	"context"
	"iter"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// Change is one thing that happened to one object.
type Change[T codec.Object] struct {
	// Type is ADDED, MODIFIED or DELETED.
	Type watch.EventType
	// Object has the version of the change. For DELETED it has the last content.
	Object T
	// Previous is the object before the change, with the version it had then.
	// It is nil for ADDED.
	Previous T
	// Time is when the change was committed.
	Time time.Time
}

// Changes yields, in order, what happened after the version since, up to the
// moment the loop begins. An empty since means all the history that is kept.
// A version below the floor is a 410. An error is the last thing yielded.
func (c *Collection[T]) Changes(ctx context.Context, namespace, since string) iter.Seq2[Change[T], error] {
	return func(yield func(Change[T], error) bool) {
		if err := c.changes(ctx, namespace, since, yield); err != nil {
			yield(Change[T]{}, err)
		}
	}
}

func (c *Collection[T]) changes(ctx context.Context, namespace, since string, yield func(Change[T], error) bool) error {
	after, err := rv.Parse(since)
	if err != nil {
		return err
	}
	prefix, err := c.prefix(namespace)
	if err != nil {
		return err
	}
	head, err := c.store.Records().Head(ctx)
	if err != nil {
		return err
	}
	for stored, err := range c.handle.Resource.Changes(ctx, mvcc.Scope{Key: prefix}, after.Revision(), head) {
		if err != nil {
			return err
		}
		change, err := c.decodeChange(ctx, stored)
		if err != nil || !yield(change, nil) {
			return err
		}
	}
	return nil
}

func (c *Collection[T]) decodeChange(ctx context.Context, stored mvcc.Change) (Change[T], error) {
	change := Change[T]{Type: watch.Added, Time: time.UnixMicro(stored.Time)}
	if stored.Prev != nil {
		previous, err := c.handle.PrivateCopy(ctx, stored.Prev)
		if err != nil {
			return change, err
		}
		change.Type, change.Previous = watch.Modified, previous.(T)
	}
	if stored.Deleted {
		change.Type, change.Object = watch.Deleted, change.Previous.DeepCopyObject().(T)
		change.Object.SetResourceVersion(rv.FromRevision(stored.Rev).String())
		return change, nil
	}
	current, err := c.handle.PrivateCopy(ctx, stored.Record)
	change.Object, _ = current.(T) // nil with an error
	return change, err
}
