package series

import (
	"context"
	"errors"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
)

// countTxn is a transaction that changes counts. Each Event that it loads is written once, at the end.
type countTxn struct {
	tx       *store.Tx
	metadata access.Metadata
	events   store.TxCollection[*corev1.Event]
	index    foldIndex
	byName   map[types.NamespacedName]*countedEvent // nil for a name with no Event
	loaded   []*countedEvent
	bytes    int // of the Events loaded
}

// The weights of Events.writers, a read-write lock whose wait ends with a context.
const (
	sharedLock    int64 = 1
	exclusiveLock int64 = math.MaxInt64
)

var errContended = errors.New("the transaction keeps conflicting with other writers")

// transact runs fn in a transaction, and then stores the Events that it
// changed. fn may run many times. If it keeps conflicting with the other writers of
// this package, they are made to wait: a busy series must not starve a fold or a flush.
func (e *Events) transact(ctx context.Context, fn func(*countTxn) error) (*countTxn, error) {
	for round := 0; ; round++ {
		// The lock is given up between rounds, as the winner may be a writer that never takes it.
		weight := sharedLock
		if round%2 == 1 {
			weight = exclusiveLock
		}
		if txn, err := e.tryTransact(ctx, weight, fn); !errors.Is(err, errContended) {
			return txn, err
		}
	}
}

func (e *Events) tryTransact(ctx context.Context, weight int64, fn func(*countTxn) error) (txn *countTxn, err error) {
	if err := e.writers.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	defer e.writers.Release(weight)
	tries := 3
	err = e.db.Transact(ctx, func(tx *store.Tx) error {
		if tries == 0 {
			return errContended
		}
		tries--
		txn = &countTxn{
			tx:       tx,
			metadata: access.TxMetadata(tx),
			events:   e.unchecked.In(tx),
			index:    foldIndex{access.TxMetadata(tx), e.config.KeyPrefix},
			byName:   map[types.NamespacedName]*countedEvent{},
		}
		if err := fn(txn); err != nil {
			return err
		}
		for _, c := range txn.loaded {
			if err := txn.store(c); err != nil {
				return err
			}
		}
		return nil
	})
	return txn, err
}

// get returns the Event with the name, or nil.
func (txn *countTxn) get(name types.NamespacedName) (*countedEvent, error) {
	c, known := txn.byName[name]
	if !known {
		event, err := txn.events.Get(name.Namespace, name.Name)
		if err == nil {
			c, err = txn.load(event)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		txn.byName[name] = c
	}
	if c != nil && c.deleted {
		return nil, nil
	}
	return c, nil
}

func (txn *countTxn) load(event *corev1.Event) (*countedEvent, error) {
	c := &countedEvent{event: event, own: int64(Count(event)), last: LastSeen(event)}
	txn.loaded, txn.bytes = append(txn.loaded, c), txn.bytes+event.Size()

	name, err := txn.index.name(nameOf(event))
	if err != nil || name.Series == "" {
		return c, err
	}
	id, series, err := txn.index.series(name.Series)
	if err != nil || series.Name != event.Name || series.UID != event.UID {
		return c, err
	}
	c.series, c.others = id, series.Total-name.Count
	if Count(event) == saturated(series.Total) && c.last.UnixMicro() == series.Last {
		c.own = name.Count
	} else {
		c.last, c.changed = later(c.last, time.UnixMicro(series.Last)), true
	}
	return c, nil
}

// create stores a new Event.
func (txn *countTxn) create(event *corev1.Event) (*countedEvent, error) {
	created, err := txn.events.Create(event)
	if err != nil {
		return nil, err
	}
	c := &countedEvent{event: created, own: int64(Count(created)), last: LastSeen(created)}
	txn.byName[nameOf(created)] = c
	txn.index.forgetName(nameOf(created)) // whatever it was part of before, it starts afresh
	return c, nil
}

// survivor returns the Event that holds a folded series, or nil if it is gone.
func (txn *countTxn) survivor(id string) (*countedEvent, error) {
	id, series, err := txn.index.series(id)
	if err != nil || series.Name == "" {
		return nil, err
	}
	c, err := txn.get(types.NamespacedName{Namespace: series.Namespace, Name: series.Name})
	if c == nil || c.series != id {
		return nil, err
	}
	return c, nil
}

// countOf returns the count of the name in its own Event, or else in the one it
// was folded into. Its target is nil if there is neither.
func (txn *countTxn) countOf(name types.NamespacedName) (nameCount, error) {
	c, err := txn.get(name)
	switch {
	case err != nil:
		return nameCount{}, err
	case c != nil:
		return nameCount{c, name, c.own}, nil
	}
	return txn.indexedCountOf(name)
}

// indexedCountOf returns the count that the fold index has for the name.
func (txn *countTxn) indexedCountOf(name types.NamespacedName) (nameCount, error) {
	entry, err := txn.index.name(name)
	if err != nil || entry.Series == "" {
		return nameCount{}, err
	}
	c, err := txn.survivor(entry.Series)
	return nameCount{c, name, entry.Count}, err
}

// setCount gives a name its new absolute count.
func (txn *countTxn) setCount(n nameCount, count int64, last time.Time) error {
	c := n.target
	c.last, c.changed = later(c.last, last), true
	if n.isSurvivor() {
		c.own = count
		return nil
	}
	c.others += count - n.count
	return txn.index.setName(n.name, nameEntry{Series: c.series, Count: count})
}

func (txn *countTxn) store(c *countedEvent) (err error) {
	switch {
	case c.deleted:
		_, err = txn.events.Delete(c.event.Namespace, c.event.Name, nil)
		return err
	case !c.changed:
		return nil
	}
	counted := c.event
	if Count(counted) != saturated(c.total()) || !LastSeen(counted).Equal(c.last) {
		counted = withCount(counted, c.total(), c.last)
	}
	c.event, err = txn.events.Update(counted)
	if err != nil || c.series == "" {
		return err
	}
	return txn.saveSurvivor(c)
}

// saveSurvivor writes a survivor to the fold index, with its time as precisely as it is stored.
func (txn *countTxn) saveSurvivor(c *countedEvent) error {
	if err := txn.index.setName(nameOf(c.event), nameEntry{Series: c.series, Count: c.own}); err != nil {
		return err
	}
	return txn.index.setSeries(c.series, seriesEntry{
		Namespace: c.event.Namespace, Name: c.event.Name, UID: c.event.UID, Total: c.total(), Last: LastSeen(c.event).UnixMicro(),
	})
}
