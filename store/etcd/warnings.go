package etcd

import (
	"sync"
	"time"
)

// warnings keeps a failure that repeats from flooding the log.
type warnings struct {
	mu        sync.Mutex // never held with another
	byMessage map[string]warning
}

type warning struct {
	reportedAt time.Time
	since      int // the occurrences after that
}

// admit counts an occurrence. If a report is due, it returns the occurrences that it stands for, and otherwise 0.
func (w *warnings) admit(message string) (occurrences int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byMessage == nil {
		w.byMessage = map[string]warning{}
	}
	last := w.byMessage[message]
	last.since++
	if time.Since(last.reportedAt) < time.Minute {
		w.byMessage[message] = last
		return 0
	}
	w.byMessage[message] = warning{reportedAt: time.Now()}
	return last.since
}

// warn reports each message at most once a minute. It does so in another goroutine,
// as a logger may write to the database, which needs the committer and the follower.
func (l *sharedLog) warn(message string, err error) {
	occurrences := l.warnings.admit(message)
	if occurrences > 0 {
		l.tasks.Go(func() { l.reporter.Warn(message, err, "occurrences", occurrences) })
	}
}
