package mirror

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store"
)

const (
	// The source is asked to end a watch after once to twice watchTimeout. If it
	// has not done so watchGrace later, the connection is taken for dead.
	watchTimeout = 5 * time.Minute
	watchGrace   = 30 * time.Second
	// A watch works once it has moved the position or lasted briefWatch.
	briefWatch = time.Second
	// One that fails after steadyWatch starts the backoff afresh.
	steadyWatch = 30 * time.Second
)

var (
	// client-go reports some broken connections in this way, and some servers a version that is too old.
	errBriefWatch = errors.New("the watch ended as soon as it began")
	errDeadWatch  = errors.New("the source did not end the watch at its time-out, so the connection is taken for dead")
)

// watch stores the source's changes from the position on. It returns nil if the watch just ends.
func (f *follower[T]) watch(ctx context.Context) error {
	timeout := wait.Jitter(watchTimeout, 1)
	request, cancel := context.WithTimeout(ctx, timeout+watchGrace)
	defer cancel()
	opts := f.source.options()
	opts.ResourceVersion, opts.AllowWatchBookmarks, opts.TimeoutSeconds = f.at.resume, true, new(int64(timeout.Seconds()))
	stream, err := f.client.watch(request, opts)
	if err != nil {
		return sourceFailure(err, listIfRepeated)
	}
	f.update(func(s *Status) { s.State = Watching })
	f.markSynced()

	from, opened := f.at.cursor, f.mirror.tasks.Now()
	err = f.consume(ctx, stream)
	moved, lasted := f.at.cursor != from, f.mirror.tasks.Now().Sub(opened)
	switch {
	case err == nil && request.Err() != nil:
		err = errDeadWatch
	case err == nil && !moved && lasted < briefWatch:
		return failure{errBriefWatch, listIfRepeated}
	}
	// Progress before a list is no reason to hurry, or a source could make the mirror list without pause.
	if err == nil || lasted >= steadyWatch || moved && remedyFor(err) != listNow {
		f.pause, f.stall = shortestPause, stall{}
	}
	return err
}

// consume stores the events of a watch until it ends. The last failure stays in
// the status until this watch is seen to work.
func (f *follower[T]) consume(ctx context.Context, stream *stream) error {
	from, lasted := f.at.cursor, f.mirror.tasks.After(briefWatch)
	for {
		select {
		case <-lasted:
			f.recovered()
		case event, open := <-stream.events:
			if !open && stream.err != nil {
				return failure{stream.err, listIfRepeated}
			}
			if !open {
				return nil
			}
			changes, ended := f.gather(event, stream.events)
			if err := f.apply(ctx, changes, f.holdUp); err != nil {
				return err
			}
			if ended != nil {
				return sourceFailure(ended, listNow)
			}
			if f.at.cursor != from {
				f.recovered()
			}
		}
	}
}

// gather returns the changes of an event and of those waiting behind it, up to any error.
func (f *follower[T]) gather(event watch.Event, waiting <-chan watch.Event) (changes []change, err error) {
	at := f.at.cursor
	for more := len(waiting); ; more-- {
		c, err := f.mirror.changeOf(event, at)
		if err != nil {
			return changes, err
		}
		changes, at = append(changes, c), c.after
		if more == 0 {
			return changes, nil
		}
		event = <-waiting
	}
}

// holdUp ends the watch at a blocked change. If it stays blocked, only a list
// can get at the deletions behind it, which may be what makes room.
func (f *follower[T]) holdUp(_ context.Context, _ change, cause error) error {
	if f.mirror.mode == eventsMode && errors.Is(cause, store.ErrFull) {
		return cause // its source's deletions free nothing, and a list would lose the Events in between
	}
	return failure{cause, listIfLasting}
}
