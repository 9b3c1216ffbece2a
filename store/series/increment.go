package series

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

type seriesKey struct {
	namespace, key string
}

// increment is some occurrences of one series that are yet to be stored.
type increment struct {
	key   seriesKey
	event *corev1.Event // what to create if the series does not exist; it has no name
	count int64
	last  time.Time
}

// applyIncrements adds each increment to its stored series, all or none. No two may have
// the same key. It reports whether the last is now a series of two or more.
func (e *Events) applyIncrements(ctx context.Context, increments ...increment) (repeated bool, err error) {
	_, err = e.transact(ctx, func(txn *countTxn) error {
		for _, inc := range increments {
			c, err := e.applyIncrement(txn, inc)
			if err != nil {
				return err
			}
			repeated = c.total() > 1
		}
		return nil
	})
	return repeated, err
}

func (e *Events) applyIncrement(txn *countTxn, inc increment) (*countedEvent, error) {
	name := types.NamespacedName{Namespace: inc.key.namespace, Name: e.seriesName(inc.key, inc.event.InvolvedObject.Name)}
	own, err := txn.countOf(name)
	if err != nil {
		return nil, err
	}
	if own.target != nil {
		return own.target, txn.setCount(own, own.count+inc.count, inc.last)
	}
	event := withCount(inc.event, inc.count, inc.last)
	event.Name = name.Name
	event, err = e.admitCore(event, nil)
	if err != nil {
		return nil, err
	}
	return txn.create(event)
}
