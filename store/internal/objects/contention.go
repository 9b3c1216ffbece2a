package objects

import (
	"cmp"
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
	// conflictsBeforeTurns is above 1, so that writers who collide once by chance need no queue.
	conflictsBeforeTurns = 2
	// The next writer waits for a few times as long as an attempt takes, within these bounds.
	minTurnWait, maxTurnWait = 50 * time.Millisecond, 2 * time.Second
)

// contention has a queue for each key whose writers are taking turns.
type contention struct {
	keys atomic.Int64 // len(queues), for a check with no lock

	mu     sync.Mutex
	queues map[string]*turnQueue

	tracers tracers
}

type turnQueue struct {
	writers int // waiting or in their turn; guarded by contention.mu
	// usualWait is the turnWait of writers who have not timed an attempt of their own, as a time.Duration.
	usualWait atomic.Int64

	// front is held by the writer who is next. Go serves the others in order of arrival.
	front    chan struct{}
	lastTurn *turn // guarded by front
}

type turn struct {
	wait      time.Duration // how long the next writer waits for it to end
	ended     chan struct{}
	overtaken atomic.Bool // the next writer has stopped waiting
}

// contender is one writer, through all its attempts.
type contender struct {
	contention *contention
	conflicts  int
	began      time.Time     // of this attempt; zero for a first attempt that had no turn
	turnWait   time.Duration // what its attempts need; 0 until one has been timed
	tracer     *tracer       // nil until it has lost often; see selfconflict.go

	key   string
	queue *turnQueue // nil unless it has joined the queue of key
	turn  *turn      // nil until its turn has come
}

// awaitTurnIfContended is called before key is read. It reports whether it waited.
func (c *contender) awaitTurnIfContended(ctx context.Context, key string) (waited bool, err error) {
	if c.queue != nil || c.contention.keys.Load() == 0 || !c.joinIfContended(key) {
		return false, nil
	}
	return true, c.awaitTurn(ctx)
}

// noteConflict is called after an attempt has lost, as the given objects have changed. It returns when the next may start, in its turn at key.
func (c *contender) noteConflict(ctx context.Context, key string, changed ...string) error {
	c.conflicts++
	if c.tracer != nil {
		if err := c.tracer.noteConflict(changed); err != nil {
			return err
		}
	} else if c.conflicts >= conflictsBeforeTracing {
		c.tracer = c.contention.tracers.start()
	}
	if !c.began.IsZero() {
		c.turnWait = min(max(4*time.Since(c.began), minTurnWait), maxTurnWait)
	}
	c.began = time.Now()
	if c.queue == nil && c.conflicts < conflictsBeforeTurns {
		return nil
	}
	if c.queue == nil || c.key != key {
		c.leave()
		c.joinOrCreate(key)
	}
	c.queue.usualWait.Store(int64(c.turnWait))
	if c.turn != nil && !c.turn.overtaken.Load() {
		return nil // it lost to a writer who takes no turns here, such as another replica
	}
	return c.awaitTurn(ctx)
}

func (c *contender) joinIfContended(key string) (joined bool) {
	c.contention.mu.Lock()
	defer c.contention.mu.Unlock()
	q := c.contention.queues[key]
	if q != nil {
		q.writers++
		c.key, c.queue = key, q
	}
	return q != nil
}

func (c *contender) joinOrCreate(key string) {
	all := c.contention
	all.mu.Lock()
	defer all.mu.Unlock()
	q := all.queues[key]
	if q == nil {
		q = &turnQueue{front: make(chan struct{}, 1)}
		q.usualWait.Store(int64(minTurnWait))
		all.queues[key] = q
		all.keys.Add(1)
	}
	q.writers++
	c.key, c.queue = key, q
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
		case <-q.lastTurn.ended:
		case <-time.After(q.lastTurn.wait): // real time: a test's clock may never be stepped
			q.lastTurn.overtaken.Store(true)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	c.turn = &turn{wait: cmp.Or(c.turnWait, time.Duration(q.usualWait.Load())), ended: make(chan struct{})}
	q.lastTurn, c.began = c.turn, time.Now()
	return nil
}

// finish is called after the last attempt.
func (c *contender) finish() {
	c.leave()
	if c.tracer != nil {
		c.contention.tracers.stop(c.tracer)
	}
}

// leave ends the writer's turn, if it has one.
func (c *contender) leave() {
	if c.queue == nil {
		return
	}
	if c.turn != nil {
		close(c.turn.ended)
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
