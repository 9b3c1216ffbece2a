package secondary

import (
	"context"
	"time"
)

// An object that cannot be read may be readable later, as when a key service comes back.
const firstRetryDelay, maxRetryDelay = time.Second, 5 * time.Minute

type retrySchedule struct {
	due   <-chan time.Time // nil while there is nothing to retry
	delay time.Duration    // 0 until a failure has been reported
}

// scheduleRetry sets the timer if some object could not be read, and reports the first such failure.
func (ix *indexer) scheduleRetry(retry *retrySchedule) {
	if retry.due != nil {
		return
	}
	failed := ix.sampleUnreadable(1)
	if len(failed) == 0 {
		retry.delay = 0
		return
	}
	if retry.delay == 0 {
		retry.delay = firstRetryDelay
		ix.reportUnreadable(failed[0])
	}
	retry.due = ix.Engine.Tasks().After(retry.delay)
}

// retryUnreadable takes a few objects at a time, as watchers wait meanwhile.
func (ix *indexer) retryUnreadable(ctx context.Context, retry *retrySchedule) {
	const batchSize, maxFailures = 512, 8
	var recovered, failed []entry
	for _, old := range ix.sampleUnreadable(batchSize) {
		e := ix.entryOf(ctx, old.unreadable, false)
		if e.unreadable == nil {
			recovered = append(recovered, e)
		} else {
			failed = append(failed, e)
		}
		if len(failed) == maxFailures {
			break
		}
	}
	ix.update(func() {
		for _, e := range recovered { // only this goroutine changes or drops postings that are in use
			ix.postings.apply(e)
		}
	})
	if len(failed) == 0 {
		retry.delay = time.Millisecond
		return
	}
	retry.delay = min(max(2*retry.delay, firstRetryDelay), maxRetryDelay)
	ix.reportUnreadable(failed[0])
}

// sampleUnreadable picks at random, so that objects that stay unreadable do not starve the others.
func (ix *indexer) sampleUnreadable(limit int) (entries []entry) {
	ix.mu.RLock()
	defer ix.mu.RUnlock()
	if ix.postings == nil {
		return nil
	}
	for _, e := range ix.postings.unreadable {
		if len(entries) == limit {
			break
		}
		entries = append(entries, e)
	}
	return entries
}

func (ix *indexer) reportUnreadable(e entry) {
	ix.report("an object could not be indexed; it will be retried, and until then every list by an index reads it", e.err)
}
