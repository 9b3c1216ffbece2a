package etcd

import (
	"context"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// The replica that has just appended knows the new head first, so it would win
// every race for the next. Hence turns: a replica that loses takes a ticket, and
// while there are tickets, replicas append in their order. Only fairness
// depends on them, so anyone may remove one that seems abandoned.

const (
	// conflictRetryTime is enough for a writer who has met a conflict to read again and come back.
	conflictRetryTime = 20 * time.Millisecond
	// turnTimeout is how long a replica that has died can hold the others up.
	turnTimeout = time.Second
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

// takeTicket joins the queue. A replica that has a ticket keeps its place.
func (l *sharedLog) takeTicket() clientv3.Op {
	return clientv3.OpPut(l.ticketKey, "")
}

func (l *sharedLog) AwaitTurn() error {
	for {
		var first string
		var ticket, ours int64
		l.progress.locked(func() {
			first, ticket = l.progress.tickets.first()
			ours = l.progress.tickets[l.ticketKey]
		})

		var err error
		switch {
		case ticket == ours:
			return l.Err()
		case ours == 0:
			err = l.writeAndAwait(l.takeTicket())
		case !l.awaitTurnEnd(first, ticket):
			// Taking the ticket again makes an event to wait for, even if the other is gone.
			err = l.writeAndAwait(removeTicket(first, ticket), l.takeTicket())
			if err == nil {
				l.progress.forgetTicket(first, ticket)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (l *sharedLog) awaitTurnEnd(key string, ticket int64) (ended bool) {
	ctx, cancel := context.WithTimeout(l.lifetime, turnTimeout)
	defer cancel()
	return l.progress.await(ctx, func(p *progress) bool { return p.tickets[key] != ticket }) == nil
}

func (l *sharedLog) writeAndAwait(ops ...clientv3.Op) error {
	seen := l.progress.currentRevision()
	done, err := l.config.txn(l.lifetime, nil, ops)
	if err != nil {
		return err
	}
	if done.Header.Revision <= seen {
		return l.failIfDamaged(l.config.diverged())
	}
	return l.awaitRevision(done.Header.Revision)
}

func removeTicket(key string, ticket int64) clientv3.Op {
	same := clientv3.Compare(clientv3.CreateRevision(key), "=", ticket)
	return clientv3.OpTxn([]clientv3.Cmp{same}, []clientv3.Op{clientv3.OpDelete(key)}, nil)
}

func (l *sharedLog) ownTicket() (ticket int64) {
	l.progress.locked(func() { ticket = l.progress.tickets[l.ticketKey] })
	return ticket
}

// keptTurn is a turn that is extended so that writers who met a conflict can retry in it.
// They hear of the conflict after one append, and miss the next, which starts at once.
// So the turn lasts for three appends, and for conflictRetryTime after the first.
//
// Only the committer uses these fields, except uses.
type keptTurn struct {
	ticket  int64
	appends int
	until   time.Time
	uses    atomic.Int64 // rises whenever the committer uses the turn, which tells a timer that it is not idle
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
	k.uses.Add(1)
	k.appends++
	return k.appends < 3 || time.Now().Before(k.until)
}

// endTurnIfIdle gives the kept turn up after conflictRetryTime, unless it is used by then.
func (l *sharedLog) endTurnIfIdle() {
	if l.kept.appends <= 1 {
		l.kept.until = time.Now().Add(conflictRetryTime)
	}
	ticket, uses := l.kept.ticket, l.kept.uses.Add(1)
	l.tasks.Go(func() {
		if sleep(l.lifetime, conflictRetryTime) && l.kept.uses.Load() == uses {
			_, _ = l.config.txn(l.lifetime, nil, []clientv3.Op{removeTicket(l.ticketKey, ticket)}) // if this fails, the turn times out
		}
	})
}

// giveUpTurn spares the other replicas the wait for one that has closed.
func (l *sharedLog) giveUpTurn() {
	if l.ownTicket() != 0 {
		ctx, cancel := context.WithTimeout(context.Background(), turnTimeout)
		defer cancel()
		_, _ = l.config.txn(ctx, nil, []clientv3.Op{clientv3.OpDelete(l.ticketKey)}) // if this fails, the turn times out
	}
}
