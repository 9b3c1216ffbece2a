package objects

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// When many writers plan against one key, only one of them can win each time, and
// the work of the others is wasted. So once a key is contended, its writers take turns.
//
// A turn is no lock. A plan is a user's code, which may be slow or may write that very
// key, so the next writer goes ahead after a while regardless. Only the commit decides.

const (
	// conflictsBeforeTurns spares writers who collide by chance.
	conflictsBeforeTurns = 2
	// A turn is waited for a few times as long as an attempt takes, within these bounds.
	minTurnWait, maxTurnWait = 50 * time.Millisecond, 2 * time.Second
)

// contention is the keys whose writers are taking turns.
type contention struct {
	keys atomic.Int64 // len(queues), for a check with no lock

	mu     sync.Mutex
	queues map[string]*turnQueue
}

type turnQueue struct {
	writers int          // waiting or in their turn; guarded by contention.mu
	wait    atomic.Int64 // how long a turn is waited for, as a time.Duration

	// front is held by the writer who is next. Go serves the others in order of arrival.
	front    chan struct{}
	lastTurn chan struct{} // closed when the latest turn ends; guarded by front
}

// contender is one writer, through all its attempts.
type contender struct {
	contention *contention
	conflicts  int
	began      time.Time // of this attempt; set only once there has been a conflict

	key   string
	queue *turnQueue    // nil unless it has joined that of key
	turn  chan struct{} // nil until its turn has come
}

// awaitTurnIfContended is called before key is read. It reports whether it waited.
func (c *contender) awaitTurnIfContended(ctx context.Context, key string) (waited bool, err error) {
	if c.queue != nil || c.contention.keys.Load() == 0 || !c.join(key, false) {
		return false, nil
	}
	return true, c.awaitTurn(ctx)
}

// conflicted is called after an attempt has lost on key, and returns when the next may start.
func (c *contender) conflicted(ctx context.Context, key string) error {
	c.conflicts++
	if c.conflicts < conflictsBeforeTurns {
		c.began = time.Now()
		return nil
	}
	if c.key != key {
		c.leave()
		c.join(key, true)
	}
	c.queue.wait.Store(int64(min(max(4*time.Since(c.began), minTurnWait), maxTurnWait)))
	if c.turn != nil {
		c.began = time.Now()
		return nil
	}
	return c.awaitTurn(ctx)
}

func (c *contender) join(key string, create bool) (joined bool) {
	all := c.contention
	all.mu.Lock()
	defer all.mu.Unlock()
	q := all.queues[key]
	if q == nil {
		if !create {
			return false
		}
		q = &turnQueue{front: make(chan struct{}, 1)}
		q.wait.Store(int64(minTurnWait))
		all.queues[key] = q
		all.keys.Add(1)
	}
	q.writers++
	c.key, c.queue = key, q
	return true
}

func (c *contender) awaitTurn(ctx context.Context) error {
	q := c.queue
	select {
	case q.front <- struct{}{}:
		defer func() { <-q.front }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if q.lastTurn != nil {
		select {
		case <-q.lastTurn:
		case <-time.After(time.Duration(q.wait.Load())): // real time: a test's clock may never be stepped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	c.turn, c.began = make(chan struct{}), time.Now()
	q.lastTurn = c.turn
	return nil
}

// leave ends the writer's turn, if it has one.
func (c *contender) leave() {
	if c.queue == nil {
		return
	}
	if c.turn != nil {
		close(c.turn)
	}
	all := c.contention
	all.mu.Lock()
	defer all.mu.Unlock()
	c.queue.writers--
	if c.queue.writers == 0 {
		delete(all.queues, c.key)
		all.keys.Add(-1)
	}
	c.key, c.queue, c.turn = "", nil, nil
}
