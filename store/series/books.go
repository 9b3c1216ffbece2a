package series

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
)

// books is the accounts that one transaction has opened. Each is written once, at the end.
type books struct {
	tx       *store.Tx
	events   store.TxCollection[*corev1.Event]
	ledger   ledger
	accounts map[types.NamespacedName]*account // nil for a name with no Event
	opened   []*account
	bytes    int // of the Events opened
}

var errContended = errors.New("other writers keep coming first")

// withBooks runs fn in a transaction, and then stores the accounts that it
// changed. fn may run many times. If it keeps losing to the other writers of
// this package, they are made to wait: a busy series must not starve a fold or a flush.
func (e *Events) withBooks(ctx context.Context, fn func(*books) error) (*books, error) {
	for round := 0; ; round++ {
		// The lock is given up between rounds, as the winner may be a writer that never takes it.
		lock := e.writers.RLocker()
		if round%2 == 1 {
			lock = &e.writers
		}
		if b, err := e.tryBooks(ctx, lock, fn); !errors.Is(err, errContended) {
			return b, err
		}
	}
}

func (e *Events) tryBooks(ctx context.Context, lock sync.Locker, fn func(*books) error) (b *books, err error) {
	lock.Lock()
	defer lock.Unlock()
	tries := 3
	err = e.db.Transact(ctx, func(tx *store.Tx) error {
		if tries--; tries < 0 {
			return errContended
		}
		b = &books{
			tx:       tx,
			events:   e.unchecked.In(tx),
			ledger:   ledger{access.TxMetadata(tx), e.config.KeyPrefix},
			accounts: map[types.NamespacedName]*account{},
		}
		if err := fn(b); err != nil {
			return err
		}
		for _, a := range b.opened {
			if err := b.store(a); err != nil {
				return err
			}
		}
		return nil
	})
	return b, err
}

// account returns the account of the Event with the name, or nil.
func (b *books) account(name types.NamespacedName) (*account, error) {
	a, known := b.accounts[name]
	if !known {
		event, err := b.events.Get(name.Namespace, name.Name)
		if err == nil {
			a, err = b.open(event)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		b.accounts[name] = a
	}
	if a != nil && a.gone {
		return nil, nil
	}
	return a, nil
}

func (b *books) open(event *corev1.Event) (*account, error) {
	a := &account{event: event, own: int64(Count(event)), last: LastSeen(event)}
	b.opened, b.bytes = append(b.opened, a), b.bytes+event.Size()

	name, err := b.ledger.name(nameOf(event))
	if err != nil || name.Series == "" {
		return a, err
	}
	id, series, err := b.ledger.series(name.Series)
	if err != nil || series.Name != event.Name || series.UID != event.UID {
		return a, err
	}
	a.series, a.others = id, series.Total-name.Count
	if Count(event) == saturated(series.Total) && a.last.UnixMicro() == series.Last {
		a.own = name.Count
	} else {
		a.last, a.changed = later(a.last, time.UnixMicro(series.Last)), true
	}
	return a, nil
}

// create opens an account for a new Event.
func (b *books) create(event *corev1.Event) (*account, error) {
	created, err := b.events.Create(event)
	if err != nil {
		return nil, err
	}
	a := &account{event: created, own: int64(Count(created)), last: LastSeen(created)}
	b.accounts[nameOf(created)] = a
	b.ledger.forgetName(nameOf(created)) // whatever it was part of before, it starts afresh
	return a, nil
}

// survivor returns the account of a series in the ledger, or nil if it has ended.
func (b *books) survivor(id string) (*account, error) {
	id, series, err := b.ledger.series(id)
	if err != nil || series.Name == "" {
		return nil, err
	}
	a, err := b.account(types.NamespacedName{Namespace: series.Namespace, Name: series.Name})
	if a == nil || a.series != id {
		return nil, err
	}
	return a, nil
}

// share returns the part of the name in its own Event, or else in the one it
// was folded into. The account is nil if there is neither.
func (b *books) share(name types.NamespacedName) (share, error) {
	a, err := b.account(name)
	switch {
	case err != nil:
		return share{}, err
	case a != nil:
		return share{a, name, a.own}, nil
	}
	return b.ledgerShare(name)
}

// ledgerShare returns the part that the ledger gives the name.
func (b *books) ledgerShare(name types.NamespacedName) (share, error) {
	entry, err := b.ledger.name(name)
	if err != nil || entry.Series == "" {
		return share{}, err
	}
	a, err := b.survivor(entry.Series)
	return share{a, name, entry.Count}, err
}

// setCount gives a name its new absolute count.
func (b *books) setCount(s share, count int64, last time.Time) error {
	a := s.account
	a.last, a.changed = later(a.last, last), true
	if s.isSurvivor() {
		a.own = count
		return nil
	}
	a.others += count - s.count
	return b.ledger.setName(s.name, nameEntry{Series: a.series, Count: count})
}

func (b *books) store(a *account) (err error) {
	switch {
	case a.gone:
		_, err = b.events.Delete(a.event.Namespace, a.event.Name, nil)
		return err
	case !a.changed:
		return nil
	}
	counted := a.event
	if Count(counted) != saturated(a.total()) || !LastSeen(counted).Equal(a.last) {
		counted = withCount(counted, a.total(), a.last)
	}
	if a.event, err = b.events.Update(counted); err != nil || a.series == "" {
		return err
	}
	return b.enter(a)
}

// enter writes a survivor to the ledger, with its time as precisely as it is stored.
func (b *books) enter(a *account) error {
	if err := b.ledger.setName(nameOf(a.event), nameEntry{Series: a.series, Count: a.own}); err != nil {
		return err
	}
	return b.ledger.setSeries(a.series, seriesEntry{
		Namespace: a.event.Namespace, Name: a.event.Name, UID: a.event.UID, Total: a.total(), Last: LastSeen(a.event).UnixMicro(),
	})
}
