package series

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store"
)

// A write to an etcd that is out of reach fails only at its time-out, which is
// too long to hold up a caller of Eventf. So while a write is slow, reads probe
// whether the log answers at all. These are limits on I/O, so they go by real
// time, and not by the database's clock.
const (
	probeInterval = 500 * time.Millisecond
	probeTimeout  = time.Second
	maxWriteTime  = 5 * time.Second // a write that takes longer is an outage even if reads succeed
)

// isOutage reports whether err says that the log gave no answer, as opposed to a refusal.
func isOutage(err error) bool {
	return apierrors.IsServiceUnavailable(err) || errors.Is(err, store.ErrUnknownOutcome) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// watchForOutage declares an outage if the write that now begins stalls. Call stop when it has ended.
func (w *writer) watchForOutage(ctx context.Context) (stop func()) {
	done := make(chan struct{})
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(probeInterval, func() {
		defer close(done)
		cause := w.events.probeUntilStalled(ctx)
		if ctx.Err() == nil && w.counts.setOutage(true) {
			// Not here, where the writer would wait for a logger that may itself record an Event.
			_, _ = w.events.tasks.Go(ctx, func(context.Context) { // it fails only if the DB is closed
				w.events.tasks.Reporter().Warn("the database does not answer; occurrences of Events are kept in memory until it does", cause)
			})
		}
	})
	return func() {
		cancel()
		if !timer.Stop() {
			<-done
		}
	}
}

// probeUntilStalled returns when a probe fails, the write has taken too long, or ctx ends.
func (e *Events) probeUntilStalled(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, maxWriteTime-probeInterval)
	defer cancel()
	for {
		probe, cancel := context.WithTimeout(ctx, probeTimeout)
		err := e.metadata.CatchUp(probe)
		cancel()
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("a write has taken more than %v", maxWriteTime)
		case <-time.After(probeInterval):
		}
	}
}
