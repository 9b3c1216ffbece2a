package mirror

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store/internal/addon/txsize"
	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/tasks"
)

// The pause between attempts doubles from the shortest to the longest, until a watch works.
const (
	shortestPause = 100 * time.Millisecond
	longestPause  = 30 * time.Second
)

// follower is the goroutine that follows one source.
//
// Each attempt starts from the stored position, so it need not know whether a
// failed write happened.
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
	at         position // as last read or written
	incomplete bool     // for the next position
	abandoned  position // one that a list must replace
	stall      stall
	unpaged    bool // the next list asks for everything at once
	pause      time.Duration
	job        txsize.Job[change]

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

// attempt lists or verifies the position, and then watches until the watch ends.
func (f *follower[T]) attempt(ctx context.Context) (err error) {
	defer errs.Recover(&err, "the resource's codec or type")
	f.at, err = f.mirror.position(ctx, f.source.Name)
	if err != nil {
		return err
	}
	f.incomplete = f.at.incomplete
	if !f.at.canResume() || f.at == f.abandoned || f.at.filter != f.source.filter() {
		if err := f.list(ctx); err != nil {
			return fmt.Errorf("listing: %w", err)
		}
		f.stall = stall{}
	} else if err := f.verify(ctx); err != nil {
		return fmt.Errorf("resuming: %w", err)
	}
	if err := f.watch(ctx); err != nil {
		return fmt.Errorf("watching: %w", err)
	}
	return nil
}

func (f *follower[T]) failed(err error) {
	f.update(func(s *Status) { s.State, s.Err, s.Failures = Retrying, err, s.Failures+1 })
	if f.stall.needsList(f.at.cursor, remedyFor(err), f.mirror.tasks.Now()) {
		f.abandoned = f.at
	}
	if isExpired(err) {
		f.reporter.Info("a source must be listed again", "cause", err)
	} else {
		f.reporter.Warn("a source could not be mirrored; it will be retried", err)
	}
}

func (f *follower[T]) recovered() {
	f.update(func(s *Status) { s.Err = nil })
}

func (f *follower[T]) backOff(ctx context.Context) {
	f.sleep(ctx, wait.Jitter(f.pause, 0.25))
	f.pause = min(2*f.pause, longestPause)
}

// standBy leaves the source to the other mirror until the position stops moving.
// It waits longer within a list, since to take one over is to begin it again.
func (f *follower[T]) standBy(ctx context.Context) {
	const interval, listPatience = time.Second, 30 * time.Second
	f.update(func(s *Status) { s.State, s.Err = Standby, nil })
	var moved time.Time
	for ; ctx.Err() == nil; f.sleep(ctx, interval) {
		stored, err := f.mirror.position(ctx, f.source.Name)
		if stored.reached != "" {
			f.markSynced()
		}
		switch now := f.mirror.tasks.Now(); {
		case stored != f.at || moved.IsZero():
			f.at, moved = stored, now
		case err != nil || stored.reached != "" || now.Sub(moved).Abs() >= listPatience: // the clock may have been set back
			return
		}
	}
}

func (f *follower[T]) sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-f.mirror.tasks.After(d):
	}
}

func (f *follower[T]) update(change func(*Status)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.status)
}

func (f *follower[T]) currentStatus() Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.status
}
