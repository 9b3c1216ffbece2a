package store

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/object"
	"github.com/logbook/logbook/store/internal/record"
)

// Create stores a new object and returns it as stored. It fills in the UID and
// the creation time if they are empty, and the name if there is a generateName.
// The object must have no resourceVersion.
func (c *Collection[T]) Create(ctx context.Context, obj T) (T, error) {
	return c.write(ctx, func(read reader) (object.Write, error) { return c.planCreate(read, obj) })
}

// Update replaces an object and returns it as stored. It is a 409 if obj has a
// resourceVersion or a UID that is not the current one; with neither, it
// replaces whatever is there.
//
// If nothing differs, nothing happens: there is no new version, no watch event,
// and the TTL runs on.
func (c *Collection[T]) Update(ctx context.Context, obj T) (T, error) {
	return c.write(ctx, func(read reader) (object.Write, error) { return c.planUpdate(read, obj) })
}

// Modify reads an object, lets change alter it, and stores it as Update does.
// If someone else writes first it starts again, so change may run many times.
// An error from change is returned as it is.
func (c *Collection[T]) Modify(ctx context.Context, namespace, name string, change func(T) error) (T, error) {
	return c.write(ctx, func(read reader) (object.Write, error) { return c.planModify(read, namespace, name, change) })
}

// Delete removes an object at once, whatever finalizers it has, and returns its
// last content with the version of the deletion. Preconditions may be nil; an
// unmet one is a 409.
func (c *Collection[T]) Delete(ctx context.Context, namespace, name string, preconditions *metav1.Preconditions) (T, error) {
	return c.write(ctx, func(read reader) (object.Write, error) { return c.planDelete(read, namespace, name, preconditions) })
}

// write plans against the latest state and commits, until nobody comes between the two.
func (c *Collection[T]) write(ctx context.Context, plan func(reader) (object.Write, error)) (none T, err error) {
	for {
		if err := c.store.Engine().Writable(ctx); err != nil {
			return none, err
		}
		w, err := plan(latest{ctx, c.store.Engine()})
		if err != nil {
			return none, err
		}
		switch err := c.store.Commit(ctx, w); {
		case err == nil:
			return w.Object.(T), nil
		case !errors.Is(err, engine.ErrConflict):
			return none, err
		}
	}
}

// latest is the reader of a lone write.
type latest struct {
	ctx    context.Context
	engine *engine.Engine
}

func (l latest) Context() context.Context                { return l.ctx }
func (l latest) Read(key string) (*record.Record, error) { return l.engine.Get(l.ctx, key, 0) }
