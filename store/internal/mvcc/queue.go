package mvcc

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/log"
)

// A group stops growing at these sizes, so that applying it is brief.
const (
	maxGroupOps   = 1024
	maxGroupBytes = 4 << 20
)

// request is a transaction on its way through a commit.
type request struct {
	txn  Txn
	cost cost

	abandoned atomic.Bool // its writer has stopped waiting

	done chan struct{} // closed once rev and err are set; nil for a writer that commits alone
	rev  int64
	err  error
}

// queue hands out the role of committer, and holds the requests that wait for it.
type queue struct {
	capacity log.Capacity // of the log

	mu      sync.Mutex
	waiting []*request // the urgent ones, then the rest in order of arrival; empty unless busy
	bytes   int        // the sum of their cost.bytes
	// busy says that a goroutine is the committer. It keeps the role until next
	// returns nil, and must answer every request that it has taken.
	busy      bool
	closed    bool           // no more may join
	committer sync.WaitGroup // counts 1 while busy
}

// join makes the caller the committer if there is none, and otherwise queues r.
func (q *queue) join(r *request, byteLimit int) (isCommitter bool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()

	switch {
	case q.closed:
		return false, errs.Closed()
	case !q.busy:
		q.busy = true
		q.committer.Add(1)
		return true, nil
	case q.bytes+r.cost.bytes > byteLimit && !r.txn.urgent:
		return false, apierrors.NewTooManyRequests(fmt.Sprintf(
			"%d bytes of writes are waiting to be stored, and the limit is %d: try again", q.bytes, byteLimit), 1)
	}
	r.done = make(chan struct{})
	if r.txn.urgent {
		q.waiting = slices.Insert(q.waiting, 0, r)
	} else {
		q.waiting = append(q.waiting, r)
	}
	q.bytes += r.cost.bytes
	return false, nil
}

// withdraw removes r, unless the committer has taken it.
func (q *queue) withdraw(r *request) bool {
	q.mu.Lock()
	defer q.mu.Unlock()

	i := slices.Index(q.waiting, r)
	if i < 0 {
		return false
	}
	q.waiting = slices.Delete(q.waiting, i, i+1)
	q.bytes -= r.cost.bytes
	return true
}

// next gives the committer its next group. If there is none, its role ends.
func (q *queue) next() []*request {
	q.mu.Lock()
	defer q.mu.Unlock()

	if len(q.waiting) == 0 {
		q.busy = false
		q.committer.Done()
		return nil
	}
	return q.takeWhatFits(nil)
}

// fill adds to the committer's group the requests that have come since, as far as they fit.
func (q *queue) fill(group []*request) []*request {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.takeWhatFits(group)
}

func (q *queue) takeWhatFits(group []*request) []*request {
	var total cost
	for _, r := range group {
		total = total.plus(r.cost)
	}
	n := 0
	for _, r := range q.waiting {
		if total.ops >= maxGroupOps || total.bytes >= maxGroupBytes || !total.plus(r.cost).fits(q.capacity) {
			break
		}
		n, total, q.bytes = n+1, total.plus(r.cost), q.bytes-r.cost.bytes
	}
	group = append(group, q.waiting[:n]...)
	q.waiting = slices.Delete(q.waiting, 0, n)
	return group
}

// drain gives the committer every waiting request.
func (q *queue) drain() (all []*request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	all, q.waiting, q.bytes = q.waiting, nil, 0
	return all
}

// close refuses new requests and waits for those that have joined.
func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.committer.Wait()
}
