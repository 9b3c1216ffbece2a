package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// Consume gives each change of the collection to handle, in order, until ctx ends; it then returns nil.
// A new consumer is first given each object that exists, as ADDED.
//
// The consumer's position is stored under its name, in the same transaction as what handle writes through
// tx. So those writes take effect exactly once for each change, across restarts and crashes, and however many
// replicas run the consumer. As with [DB.Transact], handle itself may run more often.
//
// If handle or the DB fails, Consume returns the error, and the next call begins with the same change.
//
// What a consumer has not handled is kept beyond [WithRetention], even while it does not run: remove one
// that you no longer want with [Collection.DeleteConsumer]. The limits on size, [DB.Compact] and [Restore]
// do not wait for it. If they pass it while it has a change to handle, Consume fails with a 410 until it is deleted.
func (c *Collection[T]) Consume(ctx context.Context, name string, handle func(tx *Tx, change Change[T]) error) error {
	if err := checkConsumerName(name); err != nil {
		return err
	}
	if handle == nil {
		return apierrors.NewBadRequest("Consume needs a function, not nil")
	}
	err := c.handle.Consume(ctx, name, func(tx *objects.Tx, stored mvcc.Change) error {
		change, err := c.decodeChange(ctx, stored)
		if err != nil {
			return err
		}
		return handle(newTx(tx), change)
	})
	if ended := ctx.Err(); ended != nil && (errors.Is(err, ended) || errors.Is(err, context.Canceled)) {
		return nil
	}
	return cmp.Or(c.store.Tasks().CheckOpen(ctx), err)
}

// DeleteConsumer forgets a consumer's position, so that it keeps no history and would start anew.
// It is a 404 if there is none. A [Collection.Consume] that is running fails at its next change.
func (c *Collection[T]) DeleteConsumer(ctx context.Context, name string) error {
	if err := checkConsumerName(name); err != nil {
		return err
	}
	return c.handle.DeleteConsumer(ctx, name)
}

func checkConsumerName(name string) error {
	if problem := catalogue.NameProblem(name); problem != "" {
		return apierrors.NewBadRequest(fmt.Sprintf("invalid name of a consumer %.64q: %s", name, problem))
	}
	return nil
}
