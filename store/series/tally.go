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

// tally is some occurrences of one series that are yet to be stored.
type tally struct {
	key   seriesKey
	event *corev1.Event // what to create if the series does not exist; it has no name
	count int64
	last  time.Time
}

// addTallies adds each tally to its stored series, all or none. No two may have
// the same key. It reports whether the last is now a series of two or more.
func (e *Events) addTallies(ctx context.Context, tallies ...tally) (repeated bool, err error) {
	_, err = e.withBooks(ctx, func(b *books) error {
		for _, t := range tallies {
			a, err := e.addTally(b, t)
			if err != nil {
				return err
			}
			repeated = a.total() > 1
		}
		return nil
	})
	return repeated, err
}

func (e *Events) addTally(b *books, t tally) (*account, error) {
	name := types.NamespacedName{Namespace: t.key.namespace, Name: e.seriesName(t.key, t.event.InvolvedObject.Name)}
	own, err := b.share(name)
	if err != nil {
		return nil, err
	}
	if own.account != nil {
		return own.account, b.setCount(own, own.count+t.count, t.last)
	}
	event := withCount(t.event, t.count, t.last)
	event.Name = name.Name
	if event, err = e.admitCore(event, nil); err != nil {
		return nil, err
	}
	return b.create(event)
}
