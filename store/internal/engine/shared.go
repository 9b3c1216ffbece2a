package engine

import (
	"context"
	"errors"

	"github.com/logbook/logbook/store/internal/problem"
	"github.com/logbook/logbook/store/internal/record"
)

// ErrBehind is a shared log's answer to a group that another engine's came
// before. Nothing was appended, and the follower has been given what it lacked.
var ErrBehind = errors.New("another replica has appended first")

// SharedLog is a log that several engines append to. Each takes every group,
// its own included, from following the log, so all go through the same states.
type SharedLog interface {
	Log
	// Follow starts passing the groups after those loaded to the follower, one
	// call at a time, until Close. Append returns once its group has been passed.
	Follow(Follower)
	// CatchUp returns once the follower has every group that was appended before the call.
	CatchUp(context.Context) error
	// AwaitTurn waits for the engines that have waited longer. Turns only keep
	// one from starving: it is Append that keeps the log whole.
	AwaitTurn() error
	// KeepTurn makes the turn last a moment, and not just until the next Append.
	KeepTurn()
	Capacity() Capacity
}

// Follower takes what happens to a shared log.
type Follower interface {
	// Apply takes the next group.
	Apply(*record.Group)
	// Rejoin takes the records of several groups at once, with every metadata entry.
	Rejoin(*record.Group)
	// Replace takes the whole log, when groups that the follower lacks are gone.
	Replace(*record.Group) error
}

// Capacity is the most that one group can hold. The zero Capacity holds any.
type Capacity struct {
	Bytes    int
	Overhead int // what each write takes beyond its key and value
}

func (c Capacity) holds(load cost) bool {
	return c.Bytes == 0 || c.weigh(load) <= c.Bytes
}

func (c Capacity) weigh(load cost) int {
	return load.bytes + load.writes*c.Overhead
}

// CatchUp makes a read that follows it see every write that returned before it,
// through any engine. Without a shared log that needs nothing.
func (e *Engine) CatchUp(ctx context.Context) error {
	if err := e.Usable(ctx); err != nil || e.shared == nil {
		return err
	}
	return e.shared.CatchUp(ctx)
}

// reach catches up only if rev, which another engine may have given out, is not here yet.
func (e *Engine) reach(ctx context.Context, rev int64) error {
	if e.shared != nil && rev > e.State().Head {
		return e.CatchUp(ctx)
	}
	return e.Usable(ctx)
}

// IsStale reports whether rev was not, or is no longer, the revision of key that
// [Engine.Peek] should have given.
func (e *Engine) IsStale(ctx context.Context, key string, rev int64) (bool, error) {
	if e.shared == nil {
		return false, nil
	}
	err := e.CatchUp(ctx)
	return err == nil && !e.IsLive(key, rev), err
}

// commitShared is commitGroup on a shared log. It returns the requests that it
// has answered, which include those that came while it waited for its turn.
func (e *Engine) commitShared(requests []*request) []*request {
	for {
		err := e.shared.AwaitTurn()
		if err == nil {
			requests = e.queue.fill(requests)
			d := e.check(requests)
			if d.writers < len(requests) {
				// The losers will plan again. If others had a turn first, they could lose for ever.
				e.shared.KeepTurn()
			}
			err = e.append(d)
		}
		if errors.Is(err, ErrBehind) {
			continue
		}
		if err != nil {
			refuseAll(requests, err)
		}
		if err != nil && e.isClosed() { // or Close would wait out a time-out for each group
			left := e.queue.drain()
			refuseAll(left, problem.Closed())
			requests = append(requests, left...)
		}
		return requests
	}
}
