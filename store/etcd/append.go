package etcd

import (
	"errors"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
)

// Append sends one transaction, which takes effect only if the head is still the
// one that g follows. So it can be sent again when its fate is unknown, and the
// group's ID in the next head tells whether one of the tries was the winner.
func (l *sharedLog) Append(g *record.Group) error {
	if err := l.await(l.lifetime, func(v *view) bool { return v.head.Sequence >= g.Seq-1 }); err != nil {
		return err
	}
	before, ours := l.contest(g.Seq)
	if before.Sequence >= g.Seq {
		return log.ErrLostRace
	}
	next := before.next(g)
	writes := append(l.config.writesOf(g), l.config.putHead(next)) // the head last: to a follower it ends the group
	if l.useKeptTurn(ours) {
		defer l.endTurnIfIdle()
	} else if ours != 0 {
		writes = append(writes, clientv3.OpDelete(l.ticketKey))
	}

	done, inDoubt, err := l.config.tryTxn(l.lifetime, l.config.headIs(before), writes, l.takeTicket())
	if err == nil && done.Succeeded {
		// It is durable, whether or not the wait ends well: any later read catches up first.
		_ = l.reach(done.Header.Revision)
		return nil
	}
	if err == nil { // the head has moved, so no earlier try can still take effect
		err = l.lose(g, done.Header.Revision)
	}
	if !inDoubt {
		return err
	}
	return l.resolve(next, err)
}

// contest starts to look out for the group that gets seq. It returns the head, and this replica's ticket.
func (l *sharedLog) contest(seq uint64) (h head, ticket int64) {
	v := l.view
	v.locked(func() { v.contested, v.winner, h, ticket = seq, "", v.head, v.tickets[l.ticketKey] })
	return h, ticket
}

// lose returns ErrBehind once the follower has the group that took the place of g.
func (l *sharedLog) lose(g *record.Group, revision int64) error {
	if err := l.reach(revision); err != nil {
		return err
	}
	if l.view.currentHead().Sequence < g.Seq {
		return l.failIfDamaged(l.config.diverged())
	}
	return log.ErrLostRace
}

// resolve finds out what became of an append that ended with cause, though a try may have taken effect.
func (l *sharedLog) resolve(offered head, cause error) error {
	// etcd refuses for space only once it has applied the write or never will.
	answered := errors.Is(cause, errs.ErrFull) && l.CatchUp(l.lifetime) == nil
	var winner string
	l.view.locked(func() { winner, answered = l.view.winner, answered && l.view.head.Sequence < offered.Sequence })
	switch {
	case winner == offered.Group:
		l.KeepTurn() // which gives back the ticket that a later try took
		return nil
	case winner != "":
		return log.ErrLostRace
	case answered:
		return cause
	case errors.Is(cause, log.ErrLostRace): // which the engine must not see, or it would append again
		return errs.UnknownOutcome(errors.New("etcd has compacted the history that would tell"))
	}
	return errs.UnknownOutcome(cause)
}
