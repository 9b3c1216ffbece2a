package series

import (
	"cmp"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/txsize"
)

// retryDelay is the pause after a failed write. Flush, Close and a caller that waits cut it short.
const retryDelay = time.Second

// writer is the goroutine that stores what a coalescer has counted.
//
// It has one write under way at a time, and learns the outcome of each before it
// begins the next. So an occurrence is stored exactly once, whatever fails.
type writer struct {
	events  *Events
	counts  *coalescer
	stop    context.CancelFunc
	stopped chan struct{}

	// Only the goroutine uses these.
	stamp   stamp
	job     txsize.Job[batchItem]
	inDoubt []batchItem // the last write, while its outcome is unknown
	retryAt time.Time   // when to write again what has failed; zero if nothing has
}

func startWriter(e *Events, counts *coalescer) (w *writer, err error) {
	if err := e.tasks.CheckWritable(context.Background()); err != nil {
		return nil, err
	}
	w = &writer{events: e, counts: counts, stopped: make(chan struct{}), stamp: newStamp(e)}
	w.job = txsize.Job[batchItem]{
		Max:         batchEvents,
		Commit:      w.commit,
		IsItemError: func(err error) bool { return !isOutage(err) }, // one bad series must not hold up the others
		Skip:        w.skip,
	}
	w.stop, err = e.tasks.Go(context.Background(), w.run)
	return w, err
}

// close returns once all that was counted has been stored or dropped.
func (w *writer) close() {
	w.counts.close()
	w.stop()
	<-w.stopped
}

func (w *writer) run(ctx context.Context) {
	defer close(w.stopped)
	for failed := false; w.events.tasks.CheckOpen(ctx) == nil; {
		now := w.events.tasks.Now()
		retry := !w.retryAt.IsZero() && isDue(w.retryAt, retryDelay, now)
		if retry {
			w.retryAt, failed = time.Time{}, false
			w.counts.queueAll()
		}
		if !failed {
			w.counts.queueDue(now)
		}
		if retry || w.counts.hasQueued() { // a retry with nothing to write still ends the outage
			failed = w.writeNext(ctx) != nil
			if !failed {
				continue
			}
		}
		w.sleep(ctx, failed)
	}
	w.finish()
}

// sleep waits for work. After a failure, the series that fall due wait for the retry.
func (w *writer) sleep(ctx context.Context, failed bool) {
	wake := w.retryAt
	if due := w.counts.nextDue(); !failed && !due.IsZero() && (wake.IsZero() || due.Before(wake)) {
		wake = due
	}
	var timer <-chan time.Time
	if !wake.IsZero() {
		timer = w.events.tasks.At(wake)
	}
	select {
	case <-ctx.Done():
	case <-w.counts.work:
	case <-timer:
	}
}

// finish writes what is pending until the first failure, and drops the rest.
// If the DB was closed first, that is all of it.
func (w *writer) finish() {
	w.counts.close()
	w.counts.queueAll()
	var err error
	for err == nil && w.counts.hasQueued() {
		err = w.writeNext(context.Background())
	}
	w.counts.dropPending(cmp.Or(err, errRecorderClosed))
	w.logDroppedForMemory()
	if !isOutage(err) {
		w.stamp.remove()
	}
}

// writeNext writes one batch. An error means that no series can be written now.
func (w *writer) writeNext(ctx context.Context) error {
	stopWatching := w.watchForOutage(ctx)
	err := w.resolveDoubt(ctx)
	if err == nil {
		_, err = w.job.Run(ctx, w.counts.takeBatch())
	}
	interrupted := w.events.tasks.CheckOpen(ctx) != nil // then finish takes over
	if err != nil && !interrupted {
		w.counts.markFailed(err)
		w.retryLater(err)
	}
	w.logDroppedForMemory()
	stopWatching()
	if !interrupted {
		w.counts.setOutage(isOutage(err))
	}
	return err
}

func (w *writer) commit(ctx context.Context, batch []batchItem) (int, error) {
	increments := make([]increment, len(batch))
	for i, item := range batch {
		increments[i] = item.increment
	}
	var totals []int64
	err := w.stamp.write(ctx, func(txn *countTxn) (err error) {
		totals, err = w.events.applyIncrements(txn, increments...)
		return err
	})
	switch {
	case err == nil:
		w.counts.markStored(batch, totals)
	case errors.Is(err, store.ErrUnknownOutcome):
		w.inDoubt = batch
		w.counts.markInDoubt(batch, true)
	}
	return len(batch), err
}

func (w *writer) resolveDoubt(ctx context.Context) error {
	if w.inDoubt == nil {
		return nil
	}
	stored, err := w.stamp.resolve(ctx)
	if err != nil {
		return err
	}
	w.counts.markInDoubt(w.inDoubt, false)
	if stored {
		w.counts.markStored(w.inDoubt, nil)
	}
	w.inDoubt = nil
	return nil
}

// skip deals with a series whose write has failed with no other beside it.
func (w *writer) skip(_ context.Context, item batchItem, cause error) error {
	switch {
	case errors.Is(cause, store.ErrFull) || apierrors.IsTooManyRequests(cause):
		return cause // the others would fare no better
	case apierrors.IsInvalid(cause) || apierrors.IsBadRequest(cause) || apierrors.IsRequestEntityTooLargeError(cause):
		w.counts.markDropped(item, cause)
	default: // such as a stored Event that cannot be decrypted now
		w.counts.markRefused(item.series, cause)
		w.retryLater(cause)
	}
	return nil
}

// retryLater reports one failure for each retry.
func (w *writer) retryLater(cause error) {
	if now := w.events.tasks.Now(); !w.retryAt.After(now) && !w.counts.isClosed() {
		w.retryAt = now.Add(retryDelay)
		w.events.tasks.Reporter().Warn("occurrences of Events could not be stored; they are kept, and it will be retried", cause)
	}
}

func (w *writer) logDroppedForMemory() {
	if dropped := w.counts.takeUnlogged(); dropped > 0 {
		w.events.tasks.Reporter().Error("occurrences of Events were dropped", errNoMemory, "count", dropped)
	}
}
