package etcd

import (
	"context"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// The replica that has just appended knows the new head first, so it would win
// every race for the next. Hence turns: a replica that loses takes a ticket, and
// while there are tickets, replicas append in their order. Nothing but fairness
// rests on them, so anyone may remove one that seems abandoned.

const (
	// retryTime is enough for a writer who has met a conflict to read again and come back.
	retryTime = 20 * time.Millisecond
	// abandonedTurn is how long a replica that has died can hold the others up.
	abandonedTurn = time.Second
)

// tickets maps the key of each to the revision of etcd that created it.
type tickets map[string]int64

// first returns no key if there is no ticket.
func (t tickets) first() (key string, ticket int64) {
	for other, created := range t {
		if key == "" || created < ticket {
			key, ticket = other, created
		}
	}
	return key, ticket
}

// takeTicket keeps the place of one that the replica has.
func (l *sharedLog) takeTicket() clientv3.Op {
	return clientv3.OpPut(l.ticketKey, "")
}

func (l *sharedLog) AwaitTurn() error {
	for {
		var first string
		var ticket, ours int64
		l.view.locked(func() { first, ticket = l.view.tickets.first(); ours = l.view.tickets[l.ticketKey] })

		var err error
		switch {
		case ticket == ours:
			return l.Err()
		case ours == 0:
			err = l.writeAndSee(l.takeTicket())
		case !l.awaitEnd(first, ticket):
			// Taking the ticket again makes an event to wait for, even if the other is gone.
			err = l.writeAndSee(removeTicket(first, ticket), l.takeTicket())
		}
		if err != nil {
			return err
		}
	}
}

func (l *sharedLog) awaitEnd(key string, ticket int64) (ended bool) {
	ctx, cancel := context.WithTimeout(l.lifetime, abandonedTurn)
	defer cancel()
	return l.view.await(ctx, func(v *view) bool { return v.tickets[key] != ticket }) == nil
}

func (l *sharedLog) writeAndSee(ops ...clientv3.Op) error {
	var seen int64
	l.view.locked(func() { seen = l.view.revision })
	done, err := l.config.txn(l.lifetime, nil, ops)
	if err != nil {
		return err
	}
	if done.Header.Revision <= seen {
		return l.failIfDamaged(l.config.diverged())
	}
	return l.reach(done.Header.Revision)
}

func removeTicket(key string, ticket int64) clientv3.Op {
	same := clientv3.Compare(clientv3.CreateRevision(key), "=", ticket)
	return clientv3.OpTxn([]clientv3.Cmp{same}, []clientv3.Op{clientv3.OpDelete(key)}, nil)
}

func (l *sharedLog) ownTicket() (ticket int64) {
	l.view.locked(func() { ticket = l.view.tickets[l.ticketKey] })
	return ticket
}

// keptTurn is a turn that waits for writers to try again. They hear of their
// conflict after one append, and miss the next, which starts at once. So it lasts for
// three, and for retryTime after the first. But for moves, it is the committer's.
type keptTurn struct {
	ticket  int64
	appends int
	until   time.Time
	moves   atomic.Int64 // counts what the committer does with it
}

func (l *sharedLog) KeepTurn() {
	if ticket := l.ownTicket(); ticket != 0 && ticket != l.kept.ticket {
		l.kept.ticket, l.kept.appends = ticket, 0
		l.endTurnIfIdle()
	}
}

// useKeptTurn counts an append, and reports whether the turn goes on after it.
func (l *sharedLog) useKeptTurn(ticket int64) bool {
	k := &l.kept
	if ticket == 0 || ticket != k.ticket {
		return false
	}
	k.moves.Add(1)
	k.appends++
	return k.appends < 3 || time.Now().Before(k.until)
}

func (l *sharedLog) endTurnIfIdle() {
	if l.kept.appends <= 1 {
		l.kept.until = time.Now().Add(retryTime)
	}
	ticket, move := l.kept.ticket, l.kept.moves.Add(1)
	l.tasks.Go(func() {
		if sleep(l.lifetime, retryTime) && l.kept.moves.Load() == move {
			_, _ = l.config.txn(l.lifetime, nil, []clientv3.Op{removeTicket(l.ticketKey, ticket)}) // or others will
		}
	})
}

// giveUpTurn spares the other replicas the wait for one that has closed.
func (l *sharedLog) giveUpTurn() {
	if l.ownTicket() != 0 {
		ctx, cancel := context.WithTimeout(context.Background(), abandonedTurn)
		defer cancel()
		_, _ = l.config.txn(ctx, nil, []clientv3.Op{clientv3.OpDelete(l.ticketKey)}) // or others will
	}
}
