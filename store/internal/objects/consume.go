package objects

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// errMoved says that someone else has changed the stored position: another instance of the consumer, or compaction.
var errMoved = errors.New("the position has moved")

// consumer handles each change in a transaction that also moves its position on from
// where it believes it to be. So of any number of instances, one handles each change.
type consumer struct {
	handle  *Handle
	name    string
	process func(*Tx, mvcc.Change) error

	entry    record.Meta // the stored position, as last seen; it has no value before the first
	position mvcc.Position
}

// Consume gives process each object that exists at first, and then each change, until something fails or ctx ends.
func (h *Handle) Consume(ctx context.Context, name string, process func(*Tx, mvcc.Change) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if _, err := h.store.tasks.Go(ctx, func(open context.Context) { <-open.Done(); cancel() }); err != nil {
		return err
	}
	c := &consumer{handle: h, name: name, process: process, entry: record.Meta{Key: mvcc.PositionKey(h.Prefix, name)}}
	for {
		if err := c.resume(ctx); !errors.Is(err, errMoved) {
			return err
		}
	}
}

// DeleteConsumer removes a consumer's position.
func (h *Handle) DeleteConsumer(ctx context.Context, name string) error {
	return h.store.Transact(ctx, func(tx *Tx) error {
		key := mvcc.PositionKey(h.Prefix, name)
		if len(tx.Meta(key)) == 0 {
			return noSuchConsumer(name)
		}
		tx.SetMeta(key, nil)
		return nil
	})
}

func noSuchConsumer(name string) error {
	return apierrors.NewNotFound(schema.GroupResource{Resource: "consumer"}, name)
}

func (c *consumer) resume(ctx context.Context) error {
	if err := c.loadPosition(ctx); err != nil {
		return err
	}
	if c.position.Next != "" {
		if err := c.consumeExisting(ctx); err != nil {
			return err
		}
	}
	return c.consumeChanges(ctx)
}

func (c *consumer) loadPosition(ctx context.Context) (err error) {
	engine := c.handle.store.engine
	if err := errors.Join(engine.CheckWritable(ctx), engine.CatchUp(ctx)); err != nil {
		return err
	}
	switch stored := engine.Meta(c.entry.Key); {
	case len(stored.Value) > 0:
		c.entry = stored
		c.position, err = mvcc.DecodePosition(stored)
		return err
	case len(c.entry.Value) > 0: // it has been deleted while it ran
		return noSuchConsumer(c.name)
	}
	return c.startAtHead(ctx)
}

func (c *consumer) startAtHead(ctx context.Context) error {
	return c.advance(ctx, mvcc.Position{Rev: c.handle.store.engine.State().Head, Next: c.handle.Prefix}, nil)
}

func (c *consumer) consumeExisting(ctx context.Context) error {
	rev := c.position.Rev
	for r, err := range c.handle.store.engine.Scan(ctx, mvcc.Scope{Key: c.handle.Prefix}, c.position.Next, rev, 0) {
		if err != nil {
			return c.explain(ctx, err)
		}
		if err := c.advance(ctx, mvcc.Position{Rev: rev, Next: r.Key + "\x00"}, &mvcc.Change{Record: r}); err != nil {
			return err
		}
	}
	return c.advance(ctx, mvcc.Position{Rev: rev}, nil)
}

func (c *consumer) consumeChanges(ctx context.Context) error {
	engine, resource := c.handle.store.engine, c.handle.Resource
	if err := engine.CheckRevision(ctx, c.position.Rev); err != nil { // a ring cannot tell what was compacted before it was made
		return c.explain(ctx, err)
	}
	feed := resource.Follow(mvcc.Scope{Key: c.handle.Prefix}, c.position.Rev)
	defer feed.Close()
	for {
		select {
		case <-feed.Ready():
		case <-ctx.Done():
			return ctx.Err()
		}
		changes, err := feed.Read(ctx)
		if err != nil {
			return c.explain(ctx, err)
		}
		for i := range changes {
			if err := c.advance(ctx, mvcc.Position{Rev: changes[i].Rev}, &changes[i]); err != nil {
				return err
			}
		}
		clear(changes) // or an idle consumer would keep them after they are compacted

		// Show compaction that nothing is left, if the position alone does not.
		if idleFrom := max(resource.LastRev(), engine.State().Floor); c.position.Rev < idleFrom && idleFrom <= feed.Progress() {
			if err := c.advance(ctx, mvcc.Position{Rev: idleFrom}, nil); err != nil {
				return err
			}
		}
	}
}

// advance stores the next position, and with it the effects of the change, if there is one.
func (c *consumer) advance(ctx context.Context, next mvcc.Position, change *mvcc.Change) error {
	encoded := next.Encode()
	err := c.handle.store.Transact(ctx, func(tx *Tx) error {
		if !bytes.Equal(tx.Meta(c.entry.Key), c.entry.Value) {
			return errMoved
		}
		tx.SetMeta(c.entry.Key, encoded)
		if change == nil {
			return nil
		}
		return c.process(tx, *change)
	})
	if err == nil {
		c.entry.Value, c.position = encoded, next
	}
	return err
}

// explain is given the error of a read of history. A compaction is harmless if nothing has been lost by it.
func (c *consumer) explain(ctx context.Context, err error) error {
	if !apierrors.IsResourceExpired(err) {
		return err
	}
	engine := c.handle.store.engine
	if err := engine.SkipIdleConsumers(ctx, engine.State().Floor); err != nil { // compaction's own try may have lost to a commit of ours
		return err
	}
	switch {
	case !bytes.Equal(engine.Meta(c.entry.Key).Value, c.entry.Value):
		return errMoved
	case c.position.Next == c.handle.Prefix: // it has handled nothing yet
		if err := c.startAtHead(ctx); err != nil {
			return err
		}
		return errMoved
	}
	return apierrors.NewResourceExpired(fmt.Sprintf(
		"the consumer %q is at version %d, and changes after that have been compacted: delete it, and it starts again from the objects that exist",
		c.name, c.position.Rev))
}
