package etcd

import (
	"errors"

	clientv3 "go.etcd.io/etcd/client/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
)

// Append sends one transaction, which takes effect only if the head is still the
// one that g follows. So it can be sent again when its fate is unknown, and the
// group's ID in the next head tells whether one of the tries was the winner.
func (l *sharedLog) Append(g *record.Group) error {
	if err := l.await(l.lifetime, func(p *progress) bool { return p.head.Sequence >= g.Seq-1 }); err != nil {
		return err
	}
	before, ticket := l.beginAppend(g.Seq)
	if before.Sequence >= g.Seq {
		return log.ErrLostRace
	}
	next := before.next(g)
	writes := append(l.config.writesOf(g), l.config.putHead(next)) // the head last: to a follower it ends the group
	if l.useKeptTurn(ticket) {
		defer l.endTurnIfIdle()
	} else if ticket != 0 {
		writes = append(writes, clientv3.OpDelete(l.ticketKey))
	}

	done, maybeApplied, err := l.config.sendTxn(l.lifetime, l.config.ifHeadIs(before), writes, l.takeTicket())
	if err == nil && done.Succeeded {
		// It is durable, whether or not the wait ends well: any later read catches up first.
		_ = l.awaitRevision(done.Header.Revision)
		return nil
	}
	if err == nil { // the head has moved, so no earlier try can still take effect
		err = l.awaitWinner(g, done.Header.Revision)
	}
	if !maybeApplied {
		return err
	}
	return l.resolveOutcome(next, err)
}

// beginAppend has the follower note which group gets seq. It returns the head, and this replica's ticket.
func (l *sharedLog) beginAppend(seq uint64) (h head, ticket int64) {
	p := l.progress
	p.locked(func() {
		p.pendingSeq, p.pendingWinner = seq, ""
		h, ticket = p.head, p.tickets[l.ticketKey]
	})
	return h, ticket
}

// awaitWinner returns ErrLostRace once the follower has the group that took the place of g.
func (l *sharedLog) awaitWinner(g *record.Group, revision int64) error {
	if err := l.awaitRevision(revision); err != nil {
		return err
	}
	if l.progress.currentHead().Sequence < g.Seq {
		return l.failIfDamaged(l.config.diverged())
	}
	return log.ErrLostRace
}

// resolveOutcome finds out what became of an append that ended with cause, though a try may have taken effect.
func (l *sharedLog) resolveOutcome(offered head, cause error) error {
	// After a refusal for space or size, etcd has applied the write or never will.
	refused := errors.Is(cause, errs.ErrFull) || apierrors.IsRequestEntityTooLargeError(cause)
	final := refused && l.CatchUp(l.lifetime) == nil
	var winner string
	var latest head
	l.progress.locked(func() { winner, latest = l.progress.pendingWinner, l.progress.head })
	switch {
	case winner == offered.Group:
		l.KeepTurn() // a later try took a ticket, which is given back when the turn goes unused
		return nil
	case winner != "":
		return log.ErrLostRace
	case final && latest.Sequence < offered.Sequence:
		return cause
	case errors.Is(cause, log.ErrLostRace): // the engine must not see this error, or it would append again
		return errs.UnknownOutcome(errors.New("the replica has reloaded, and missed the events that would tell"))
	}
	return errs.UnknownOutcome(cause)
}
