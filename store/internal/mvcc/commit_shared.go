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
			err = e.appendInTurn(requests)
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

// appendInTurn makes one try at appending the requests.
func (e *Engine) appendInTurn(requests []*request) error {
	defer e.containPanic(requests)
	admitted, err := e.admit(requests)
	if err != nil {
		return err
	}
	b := e.buildGroup(admitted)
	if b.writingTxns < len(admitted) || b.writingTxns == 0 {
		// The writers that met a conflict will retry. If other replicas wrote first each time, they could starve.
		e.shared.KeepTurn()
	}
	return e.appendToLog(b)
}

// admit refuses the requests that would take the room that the log keeps for deletions, and returns the others.
func (e *Engine) admit(requests []*request) ([]*request, error) {
	admitted := make([]*request, 0, len(requests))
	var growth cost
	for _, r := range requests {
		if r.cost.grows && !r.txn.IgnoreSizeLimit {
			err := e.shared.CheckRoom(growth.writes+r.cost.writes, growth.bytes+r.cost.bytes)
			if errors.Is(err, errs.ErrFull) {
				r.rev, r.err = 0, err
				e.refusal.Store(&refusal{})
				continue
			}
			if err != nil {
				return nil, err
			}
			growth = growth.plus(r.cost)
		}
		admitted = append(admitted, r)
	}
	return admitted, nil
}
