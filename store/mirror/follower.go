package mirror

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store/internal/addon/txsize"
	"github.com/logbook/logbook/store/internal/base/tasks"
)

// The pause between attempts doubles from the one to the other, until a watch does well.
const (
	shortestPause = 100 * time.Millisecond
	longestPause  = 30 * time.Second
)

// follower is the goroutine that follows one source.
//
// Each attempt starts from the stored position and remembers nothing of the
// last, so it need not know whether a failed write happened.
type follower[T codec.Object] struct {
	mirror   *Mirror[T]
	source   Source
	client   client
	reporter *tasks.Reporter

	stop       context.CancelFunc
	stopped    chan struct{}
	synced     chan struct{}
	markSynced func()

	// Only the goroutine uses these.
	at    position // as last read or written
	lost  position // one that the source cannot resume from
	pause time.Duration
	job   txsize.Job[change]

	mu     sync.Mutex
	status Status
}

func newFollower[T codec.Object](m *Mirror[T], source Source, client client) *follower[T] {
	synced := make(chan struct{})
	f := &follower[T]{
		mirror: m, source: source, client: client, reporter: m.tasks.Reporter().With("source", source.Name, "kind", m.kind.Kind),
		stopped: make(chan struct{}), synced: synced, markSynced: sync.OnceFunc(func() { close(synced) }),
		pause: shortestPause, status: Status{Source: source.Name, State: Connecting},
	}
	f.job = f.newJob()
	return f
}

func (f *follower[T]) run(ctx context.Context) {
	defer close(f.stopped)
	defer f.update(func(s *Status) { s.State = Stopped })
	for ctx.Err() == nil {
		switch err := f.attempt(ctx); {
		case f.mirror.tasks.CheckOpen(ctx) != nil:
			return
		case errors.Is(err, errOvertaken):
			f.standBy(ctx)
		case err == nil:
			f.update(func(s *Status) { s.State = Connecting })
			f.backOff(ctx)
		default:
			f.failed(err)
			f.backOff(ctx)
		}
	}
}

// attempt lists if it must, and then watches until the watch ends.
func (f *follower[T]) attempt(ctx context.Context) (err error) {
	if f.at, err = f.mirror.position(ctx, f.source.Name); err != nil {
		return err
	}
	if f.at.version == "" || f.at == f.lost || f.at.filter != f.source.filter() {
		if err := f.list(ctx); err != nil {
			return fmt.Errorf("listing: %w", err)
		}
	}
	if err = f.watch(ctx); err == nil {
		return nil
	}
	if needsList(err) {
		f.lost = f.at
	}
	return fmt.Errorf("watching: %w", err)
}

func needsList(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || isAhead(err) || errors.Is(err, errReplaced)
}

// isAhead reports whether err says that the source has not reached a version.
func isAhead(err error) bool {
	return apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

func (f *follower[T]) failed(err error) {
	f.update(func(s *Status) { s.State, s.Err, s.Failures = Retrying, err, s.Failures+1 })
	if needsList(err) {
		f.reporter.Info("a source must be listed again", "cause", err)
	} else {
		f.reporter.Warn("a source could not be mirrored; it will be retried", err)
	}
}

func (f *follower[T]) backOff(ctx context.Context) {
	f.sleep(ctx, wait.Jitter(f.pause, 0.25))
	f.pause = min(2*f.pause, longestPause)
}

// standBy leaves the source to the mirror that came first, until its position
// stands still. A list gets longer, since to take one over is to begin it again.
func (f *follower[T]) standBy(ctx context.Context) {
	const interval, listPatience = time.Second, 30 * time.Second
	f.update(func(s *Status) { s.State, s.Err = Standby, nil })
	var moved time.Time
	for ; ctx.Err() == nil; f.sleep(ctx, interval) {
		stored, err := f.mirror.position(ctx, f.source.Name)
		if stored.version != "" {
			f.markSynced()
		}
		switch now := f.mirror.tasks.Now(); {
		case stored != f.at || moved.IsZero():
			f.at, moved = stored, now
		case err != nil || stored.version != "" || now.Sub(moved) >= listPatience:
			return
		}
	}
}

func (f *follower[T]) sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-f.after(d):
	}
}

func (f *follower[T]) after(d time.Duration) <-chan time.Time {
	return f.mirror.tasks.After(d)
}

func (f *follower[T]) update(change func(*Status)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.status)
}

func (f *follower[T]) report() Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.status
}
