// Package tasks is what background work needs: goroutines that end with the
// database, its clock, and one place to report failures.
package tasks

import (
	"context"
	"sync"

	"github.com/logbook/logbook/store/internal/base/errs"
)

// Runner runs the goroutines of one database. It is safe for concurrent use.
type Runner struct {
	clock Clock
	clockState
	reporter *Reporter

	mu       sync.Mutex      // orders the start of a task with Close
	lifetime context.Context // ends with Close
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

// NewRunner returns a runner with no task.
func NewRunner(clock Clock, reporter *Reporter) *Runner {
	r := &Runner{clock: clock, reporter: reporter}
	r.lifetime, r.cancel = context.WithCancel(context.Background())
	return r
}

// Go runs task in a goroutine, which Close waits for. The task's context ends
// with ctx, with Close, or with a call of the function returned.
func (r *Runner) Go(ctx context.Context, task func(context.Context)) (context.CancelFunc, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lifetime.Err() != nil {
		return nil, errs.Closed()
	}
	ctx, cancel := context.WithCancel(ctx)
	unlink := context.AfterFunc(r.lifetime, cancel)
	r.running.Go(func() {
		defer cancel()
		defer unlink()
		task(ctx)
	})
	return cancel, nil
}

// CheckOpen fails if the database is closed or ctx has ended.
func (r *Runner) CheckOpen(ctx context.Context) error {
	if r.lifetime.Err() != nil {
		return errs.Closed()
	}
	return ctx.Err()
}

// Lifetime returns a context that ends with Close.
func (r *Runner) Lifetime() context.Context {
	return r.lifetime
}

// Reporter returns where failures are reported.
func (r *Runner) Reporter() *Reporter {
	return r.reporter
}

// Close ends every task and waits for it.
func (r *Runner) Close() {
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	r.running.Wait()
}
