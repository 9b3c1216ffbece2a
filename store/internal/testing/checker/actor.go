package checker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/logbook/logbook/store"
)

// actor is a client or a watcher: one goroutine, with choices of its own.
type actor struct {
	*run
	random *rand.Rand
}

func (r *run) newActor(seeds *rand.Rand) actor {
	return actor{r, rand.New(rand.NewPCG(seeds.Uint64(), 0))}
}

func (a actor) oneIn(n int) bool {
	return a.random.IntN(n) == 0
}

func (a actor) anyReplica() *replica {
	return a.replicas[a.random.IntN(len(a.replicas))]
}

// recentRev returns a revision a little behind the reference watcher, and often below the floor.
func (a actor) recentRev() int64 {
	return max(a.referenceRev.Load()-a.random.Int64N(4*RingChanges), a.history.first)
}

// pause keeps an actor from spinning while a replica is away.
func pause() {
	time.Sleep(time.Millisecond)
}

// violation is a wrong answer that shows at once. It fails the run whatever the disturbance.
type violation struct{ error }

func violated(format string, args ...any) error {
	return violation{fmt.Errorf(format, args...)}
}

// unlessExpected returns nil for an error that a correct database may give in this run.
func (r *run) unlessExpected(err error) error {
	switch {
	case errors.Is(err, store.ErrDamaged), errors.As(err, new(violation)):
		return err
	case r.Disturb != nil, errors.Is(err, store.ErrClosed), errors.Is(err, context.DeadlineExceeded):
		return nil
	}
	return err
}
