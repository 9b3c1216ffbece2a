package checker

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/watch"
)

// attribute finds the cause of each change, and returns the calls for Porcupine:
// those that were answered, those of unknown outcome that happened, and one for
// each expiry. The last two kinds end when the reference watcher saw them.
func (l *changeLog) attribute(calls []call, report *Report) ([]call, error) {
	a := attribution{changeLog: l, report: report, causes: map[int64]call{}, unknown: map[event]call{}}
	for _, c := range calls {
		if c.unknown {
			a.addUnknown(c)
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
	*changeLog
	report   *Report
	accepted []call
	causes   map[int64]call // by revision
	unknown  map[event]call // the calls of unknown outcome, by their first change
}

// addUnknown keeps the earliest of several calls that try the same deletion.
func (a *attribution) addUnknown(c call) {
	if other, found := a.unknown[c.changes[0]]; !found || c.begin < other.begin {
		a.unknown[c.changes[0]] = c
	}
}

func (a *attribution) accept(c call) error {
	for _, change := range c.changes {
		if !a.has(change.rev) || a.changeAt(change.rev).event != change {
			return fmt.Errorf("a write is lost, in whole or in part: no watch saw %v of %v", change, c)
		}
		if other, taken := a.causes[change.rev]; taken {
			return fmt.Errorf("revision %d was given to both %v and %v", change.rev, other, c)
		}
		a.causes[change.rev] = c
	}
	a.accepted = append(a.accepted, c)
	return nil
}

// explain attributes a change that no caller was told of to a call of unknown
// outcome or to a TTL, whichever could have acted first.
func (a *attribution) explain(change observedChange) error {
	intended := change.event
	intended.rev = 0
	cause, found := a.unknown[intended]
	counter := &a.report.UnknownApplied

	if old := a.replacedAt(change.rev); change.kind == watch.Deleted && old.value.expires() {
		const clockError = 100 * time.Microsecond // expiries go by the wall clock, in whole microseconds
		if due := a.causes[old.rev].begin + ttl - clockError; !found || due < cause.begin {
			cause, found, counter = call{begin: due, changes: []event{intended}}, true, &a.report.Expiries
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
