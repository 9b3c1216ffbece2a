package checker

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/watch"
)

// changeLog is every change of a run, and the state at each revision.
type changeLog struct {
	first, last int64
	changes     []observedChange // from first+1
	states      []state          // from first
}

// newChangeLog leaves out what follows last: a write of unknown outcome may land at any time.
func newChangeLog(first, last int64, observed []observedChange) (*changeLog, error) {
	l := &changeLog{first: first, last: last, states: []state{emptyState(first)}}
	current := l.states[0]
	for _, s := range observed {
		if current.head == last && s.rev > last {
			break
		}
		next, possible := current.apply(s.event)
		if !possible {
			return nil, fmt.Errorf("the watch of everything has a gap or a repeat: %v follows revision %d, with %v",
				s.event, current.head, current.objects[s.key])
		}
		l.changes, l.states, current = append(l.changes, s), append(l.states, next), next
	}
	if current.head != last {
		return nil, fmt.Errorf("the watch of everything has a gap or a repeat: it ends at revision %d, and the database at %d", current.head, last)
	}
	return l, nil
}

func (l *changeLog) has(rev int64) bool {
	return l.first < rev && rev <= l.last
}

func (l *changeLog) changeAt(rev int64) observedChange {
	return l.changes[rev-l.first-1]
}

func (l *changeLog) stateAt(rev int64) state {
	return l.states[rev-l.first]
}

// replacedAt returns the version that the change at rev replaced.
func (l *changeLog) replacedAt(rev int64) object {
	return l.stateAt(rev - 1).objects[l.changeAt(rev).key]
}

func (l *changeLog) checkSnapshot(s snapshot) error {
	if s.rev > l.last { // the model has refused it, unless a late write explains it
		return nil
	}
	if s.rev < l.first {
		return fmt.Errorf("a list of %+v is at revision %d, before the run began", s.filter, s.rev)
	}
	all := l.stateAt(s.rev).objects
	want := slices.DeleteFunc(all[:], func(o object) bool { return !s.filter.selects(o) })
	if !slices.Equal(s.objects, want) {
		return fmt.Errorf("a list of %+v at revision %d has %v, not %v", s.filter, s.rev, s.objects, want)
	}
	return nil
}

// eventAt returns what a watch with the filter must send for the change at rev, if anything.
func (l *changeLog) eventAt(rev int64, f filter) (e event, due bool) {
	old, current := l.replacedAt(rev), l.changeAt(rev).after()
	switch was, is := f.selects(old), f.selects(current); {
	case was && is:
		return event{watch.Modified, current}, true
	case is:
		return event{watch.Added, current}, true
	case was:
		old.rev = rev
		return event{watch.Deleted, old}, true
	}
	return event{}, false
}

func (l *changeLog) checkStream(s stream) error {
	position := s.after
	for _, got := range s.events {
		skipsThrough := got.rev - 1
		if got.kind == watch.Bookmark {
			skipsThrough = got.rev
		}
		if skipsThrough < position {
			return fmt.Errorf("%v is repeated or out of order: the watch had reached revision %d", got, position)
		}
		for rev := position + 1; rev <= skipsThrough && l.has(rev); rev++ {
			if skipped, due := l.eventAt(rev, s.filter); due {
				return fmt.Errorf("a gap: %v came before %v", got, skipped)
			}
		}
		if got.kind != watch.Bookmark && l.has(got.rev) {
			if want, _ := l.eventAt(got.rev, s.filter); got != want {
				return fmt.Errorf("%v was sent for the change %v", got, l.changeAt(got.rev).event)
			}
		}
		position = got.rev
	}
	return nil
}
