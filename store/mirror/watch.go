package mirror

import (
	"context"
	"errors"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// The source is asked to end a watch after once to twice watchTimeout. If it
	// has not done so watchGrace later, the connection is taken for dead.
	watchTimeout = 5 * time.Minute
	watchGrace   = 30 * time.Second
	// A watch that ends sooner than briefWatch, having sent nothing, has failed.
	briefWatch = time.Second
	// One that has sent nothing after silentWatch may be waiting for a version that will never come.
	silentWatch = 30 * time.Second
)

// watch stores the source's changes from the position on. It returns nil if the watch just ends.
func (f *follower[T]) watch(ctx context.Context) error {
	timeout := wait.Jitter(watchTimeout, 1)
	request, cancel := context.WithTimeout(ctx, timeout+watchGrace)
	defer cancel()
	opts := f.source.options()
	opts.ResourceVersion, opts.AllowWatchBookmarks, opts.TimeoutSeconds = f.at.version, true, new(int64(timeout.Seconds()))
	events, err := f.client.watch(request, opts)
	if err != nil {
		return err
	}
	f.update(func(s *Status) { s.State, s.Err = Watching, nil })
	f.markSynced()

	from, opened := f.at, f.mirror.tasks.Now()
	err = f.consume(ctx, events)
	switch lasted := f.mirror.tasks.Now().Sub(opened); {
	case f.at != from || lasted >= silentWatch:
		f.pause = shortestPause
	case err == nil && lasted < briefWatch: // which is how client-go reports some broken connections
		return errors.New("the watch ended as soon as it began")
	}
	return err
}

func (f *follower[T]) consume(ctx context.Context, events <-chan watch.Event) error {
	var checking sync.WaitGroup
	defer checking.Wait()
	silence, heard := context.WithCancel(ctx)
	defer heard()
	behind, version := make(chan error, 1), f.at.version
	checking.Go(func() {
		f.sleep(silence, silentWatch)
		behind <- f.checkReached(silence, version)
	})

	for {
		select {
		case err := <-behind:
			if err != nil {
				return err
			}
		case event, open := <-events:
			if !open {
				return nil
			}
			heard()
			changes, ended := f.gather(event, events)
			if err := f.apply(ctx, changes); err != nil {
				return err
			}
			if ended != nil {
				return ended
			}
		}
	}
}

// gather returns the changes of an event and of those waiting behind it, up to any error.
func (f *follower[T]) gather(event watch.Event, waiting <-chan watch.Event) (changes []change, err error) {
	for more := len(waiting); ; more-- {
		c, err := f.mirror.changeOf(event)
		if err != nil {
			return changes, err
		}
		if changes = append(changes, c); more == 0 {
			return changes, nil
		}
		event = <-waiting
	}
}

// checkReached fails if the source is behind version, as a rebuilt or
// restored cluster is. A watch would wait for it in silence, but a list says so.
func (f *follower[T]) checkReached(ctx context.Context, version string) error {
	if ctx.Err() != nil {
		return nil
	}
	opts := f.source.options()
	opts.ResourceVersion, opts.ResourceVersionMatch, opts.Limit = version, metav1.ResourceVersionMatchNotOlderThan, 1
	if _, err := f.client.list(ctx, opts); isAhead(err) {
		return err
	}
	return nil // any other failure says nothing of the watch
}
