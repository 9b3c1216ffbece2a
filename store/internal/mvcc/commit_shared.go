package mvcc

import (
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/log"
)

// commitShared is commitGroup on a shared log. It returns the requests that it
// has answered, which include those that came while it waited for its turn.
func (e *Engine) commitShared(requests []*request) []*request {
	for {
		err := e.shared.AwaitTurn()
		if err == nil {
			requests = e.queue.fill(slices.DeleteFunc(requests, func(r *request) bool { return r.abandoned.Load() }))
			b := e.buildGroup(requests)
			if b.writingTxns < len(requests) || b.writingTxns == 0 {
				// The writers that met a conflict will retry. If other replicas wrote first each time, they could starve.
				e.shared.KeepTurn()
			}
			err = e.appendToLog(b)
		}
		if errors.Is(err, log.ErrLostRace) {
			continue
		}
		if err != nil {
			failAll(requests, err)
		}
		if apierrors.IsServiceUnavailable(err) || errors.Is(err, errs.ErrUnknownOutcome) {
			left := e.queue.drain() // or each group in turn would wait out a time-out of its own
			failAll(left, errs.Unavailable(errors.New("the write was not sent, as the log did not answer the one before it")))
			requests = append(requests, left...)
		}
		return requests
	}
}
