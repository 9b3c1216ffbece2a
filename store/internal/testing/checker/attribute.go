package checker

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/watch"
)

// attribute finds the cause of each change, and returns the calls for Porcupine:
// those that were answered, those of unknown outcome that happened, and one for
// each expiry. The last two kinds end when the witness saw them.
func (l *ledger) attribute(calls []call, report *Report) ([]call, error) {
	a := attribution{ledger: l, report: report, causes: map[int64]call{}, doubtful: map[event]call{}}
	for _, c := range calls {
		if c.unknown {
			a.addDoubtful(c)
		} else if err := a.accept(c); err != nil {
			return nil, err
		}
	}
	for _, change := range l.changes {
		if _, explained := a.causes[change.rev]; !explained {
			if err := a.explain(change); err != nil {
				return nil, err
			}
		}
	}
	return a.accepted, nil
}

type attribution struct {
	*ledger
	report   *Report
	accepted []call
	causes   map[int64]call // by revision
	doubtful map[event]call // the calls of unknown outcome, by their first change
}

// addDoubtful keeps the earliest of several calls that try the same deletion.
func (a *attribution) addDoubtful(c call) {
	if rival, found := a.doubtful[c.changes[0]]; !found || c.begin < rival.begin {
		a.doubtful[c.changes[0]] = c
	}
}

func (a *attribution) accept(c call) error {
	for _, change := range c.changes {
		if !a.has(change.rev) || a.changeAt(change.rev).event != change {
			return fmt.Errorf("a write is lost, in whole or in part: no watch saw %v of %v", change, c)
		}
		if rival, taken := a.causes[change.rev]; taken {
			return fmt.Errorf("revision %d was given to both %v and %v", change.rev, rival, c)
		}
		a.causes[change.rev] = c
	}
	a.accepted = append(a.accepted, c)
	return nil
}

// explain puts down a change that nobody was told of to a call of unknown
// outcome or to a TTL, whichever could have acted first.
func (a *attribution) explain(change sighting) error {
	meant := change.event
	meant.rev = 0
	cause, found := a.doubtful[meant]
	counter := &a.report.Landed

	if old := a.replacedAt(change.rev); change.kind == watch.Deleted && old.value.expires() {
		const clockError = 100 * time.Microsecond // expiries go by the wall clock, in whole microseconds
		if due := a.causes[old.rev].begin + ttl - clockError; !found || due < cause.begin {
			cause, found, counter = call{begin: due, changes: []event{meant}}, true, &a.report.Expiries
		}
	}
	if !found || cause.begin > change.at {
		return fmt.Errorf("nothing caused %v: no write that may have happened, and no TTL that was due", change.event)
	}

	*counter++
	cause.end, cause.changes = change.at, slices.Clone(cause.changes)
	for i := range cause.changes {
		cause.changes[i].rev = change.rev + int64(i)
	}
	return a.accept(cause)
}
