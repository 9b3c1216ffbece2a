package engine

import (
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/problem"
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

	done chan struct{} // closed once rev and err are set; nil for a writer that commits alone
	rev  int64
	err  error
}

// queue hands out the role of committer, and holds the requests that wait for it.
type queue struct {
	capacity Capacity // of the log

	mu        sync.Mutex
	waiting   []*request
	bytes     int
	busy      bool // someone is the committer
	closed    bool
	committer sync.WaitGroup
}

// join makes the caller the committer if there is none, and otherwise queues r.
func (q *queue) join(r *request, byteLimit int) (committer bool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()

	switch {
	case q.closed:
		return false, problem.Closed()
	case !q.busy:
		q.busy = true
		q.committer.Add(1)
		return true, nil
	case q.bytes+r.cost.bytes > byteLimit:
		return false, apierrors.NewTooManyRequests(fmt.Sprintf(
			"%d bytes of writes are waiting to be stored, and the limit is %d: try again", q.bytes, byteLimit), 1)
	}
	r.done = make(chan struct{})
	q.waiting = append(q.waiting, r)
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
	return q.take(nil)
}

// fill adds to the committer's group the requests that have come since, as far as they fit.
func (q *queue) fill(group []*request) []*request {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.take(group)
}

func (q *queue) take(group []*request) []*request {
	var load cost
	for _, r := range group {
		load = load.plus(r.cost)
	}
	n := 0
	for _, r := range q.waiting {
		if load.ops >= maxGroupOps || load.bytes >= maxGroupBytes || !q.capacity.holds(load.plus(r.cost)) {
			break
		}
		n, load, q.bytes = n+1, load.plus(r.cost), q.bytes-r.cost.bytes
	}
	group = append(group, q.waiting[:n]...)
	q.waiting = slices.Delete(q.waiting, 0, n)
	return group
}

// drain gives the committer all that wait.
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
