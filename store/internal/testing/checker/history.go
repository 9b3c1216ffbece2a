package checker

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/watch"
)

// call is a request and its answer, as what must have held at one instant
// between its beginning and its end.
type call struct {
	begin, end time.Duration
	found      []object // each was current
	notCurrent []object // none was current
	head       int64    // if not 0, this was the newest revision
	changes    []event  // these took the next revisions
	unknown    bool     // it may not have happened, and its changes have no revisions
}

func (c call) String() string {
	return fmt.Sprintf("{%v to %v: found %v, ruled out %v, head %d, changes %v}", c.begin, c.end, c.found, c.notCurrent, c.head, c.changes)
}

// snapshot is the answer to a list, or the initial events of a watch.
type snapshot struct {
	filter  filter
	rev     int64
	objects []object
}

// stream is what one watch sent.
type stream struct {
	filter filter
	after  int64
	events []event
}

// tooOldRead is a 410 to a reader at rev, when no compaction had asked for more than floor.
type tooOldRead struct {
	rev, floor int64
}

// observedChange is a change, and when the reference watcher had it.
type observedChange struct {
	event
	at time.Duration
}

// history is all that was seen in a run, which took the head from first to last.
type history struct {
	began       time.Time
	first, last int64
	lastRead    time.Duration // when the list that gave last began

	mu          sync.Mutex // guards the fields below while the run lasts
	calls       []call
	snapshots   []snapshot
	streams     []stream
	tooOldReads []tooOldRead
	observed    []observedChange
	report      Report
}

func (h *history) now() time.Duration {
	return time.Since(h.began)
}

// count runs update with the lock held.
func (h *history) count(update func(*Report)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	update(&h.report)
}

// addCall drops a call that failed: if it had an effect, that will lack a cause.
func (h *history) addCall(c call, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case err == nil:
		h.report.Answered++
	case c.unknown && len(c.changes) > 0:
		h.report.Unknown++
	default:
		h.report.Failed++
		return
	}
	h.calls = append(h.calls, c)
}

func (h *history) addSnapshot(s snapshot) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.snapshots = append(h.snapshots, s)
	h.report.Snapshots++
}

func (h *history) addStream(s stream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.streams = append(h.streams, s)
	h.report.Watches++
	for _, e := range s.events {
		if e.kind == watch.Bookmark {
			h.report.Bookmarks++
		} else {
			h.report.Events++
		}
	}
}

func (h *history) addTooOld(r tooOldRead) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tooOldReads = append(h.tooOldReads, r)
	h.report.TooOld++
}

func (h *history) addObserved(e event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if e.kind != watch.Bookmark {
		h.observed = append(h.observed, observedChange{e, h.now()})
	}
}

// verify returns the first violation that it finds.
func (h *history) verify() error {
	l, err := newChangeLog(h.first, h.last, h.observed)
	if err != nil {
		return err
	}
	h.report.Changes = len(l.changes)
	// A watch may have begun later still, and seen a write that the change log leaves out.
	calls := slices.DeleteFunc(h.calls, func(c call) bool { return c.head > h.last && c.end > h.lastRead })
	calls, err = l.attribute(calls, &h.report)
	if err != nil {
		return err
	}
	if err := checkLinearizable(l.states[0], calls); err != nil {
		return err
	}
	for _, s := range h.snapshots {
		if err := l.checkSnapshot(s); err != nil {
			return err
		}
	}
	for _, s := range h.streams {
		if err := l.checkStream(s); err != nil {
			return fmt.Errorf("the watch of %+v after revision %d: %w", s.filter, s.after, err)
		}
	}
	for _, r := range h.tooOldReads {
		if r.rev >= r.floor {
			return fmt.Errorf("a 410 at revision %d, though no compaction had gone past %d", r.rev, r.floor)
		}
	}
	return nil
}
