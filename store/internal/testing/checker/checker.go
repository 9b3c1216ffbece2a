// Package checker drives concurrent clients and watchers against the replicas
// of one database, and verifies what they saw.
//
// One watcher, the reference watcher, records every change, and compaction never
// passes it. That change log is not trusted: its revisions must be consecutive, and
// each must be caused by a call or a TTL. It then says which writes of unknown
// outcome happened, so that Porcupine has no open-ended calls to try everywhere.
// Each list and each watch must agree with it.
package checker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/logbook/logbook/store"
)

// What [Options] sets, for a replica that is not opened with options.
const (
	RingChanges      = 16
	BookmarkInterval = 2 * time.Millisecond
)

// progressTimeout is how long a run may make no progress before it counts as hung.
const progressTimeout = time.Minute

// Options returns what a replica must be opened with: frequent bookmarks, a ring
// that watchers fall off, and no compaction but the checker's.
func Options() []store.Option {
	return []store.Option{
		store.WithBookmarkInterval(BookmarkInterval),
		store.WithRing(RingChanges, 1<<20),
		store.WithRetention(24 * time.Hour),
	}
}

// Config describes a run. The database must have no ConfigMaps and no other writer.
type Config struct {
	// Replicas each open the same database, with [Options]. Run closes what they return.
	Replicas []func() (*store.DB, error)
	// Seed decides the choices of each client and watcher, though not how they interleave.
	Seed uint64
	// Clients each go on until Calls of their calls have been answered. The
	// check takes memory by the square of the total: 500 MB at 50,000.
	Clients, Calls int
	// ReopenEvery is the mean number of calls, of all clients, from one closing
	// and opening of a replica to the next. 0 means never.
	ReopenEvery int
	// Disturb, if set, runs once beside the clients, who go on until it returns.
	// It must leave the backend in working order. With it, a call may fail with
	// any error but ErrDamaged; without it, only for a deadline or a closed replica.
	Disturb func(context.Context) error
}

// Run returns an error if the database broke a guarantee, or made no progress for a minute.
func Run(ctx context.Context, config Config) (Report, error) {
	if len(config.Replicas) == 0 || config.Clients <= 0 || config.Calls <= 0 {
		return Report{}, errors.New("a run needs replicas, clients and calls")
	}
	r := &run{Config: config, lastKnown: make(chan struct{})}
	err := r.execute(ctx)
	for _, replica := range r.replicas {
		err = errors.Join(err, r.unlessExpected(replica.close()))
	}
	if err == nil {
		err = r.history.verify()
	}
	if err != nil {
		err = fmt.Errorf("seed %d: %w", config.Seed, err)
	}
	return r.history.report, err
}

// run is what the clients and the watchers share.
type run struct {
	Config
	replicas []*replica
	history  history

	lastValue    atomic.Int64
	referenceRev atomic.Int64  // the revision that the reference watcher has reached
	floor        atomic.Int64  // the highest that a compaction has asked for
	lastKnown    chan struct{} // closed once history.last is set
}

func (r *run) execute(ctx context.Context) error {
	if err := r.start(ctx); err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	spawn := func(group *sync.WaitGroup, task func(context.Context) error) {
		group.Go(func() {
			if err := task(ctx); err != nil {
				fail(err)
			}
		})
	}

	var watchers, clients sync.WaitGroup
	seeds := rand.New(rand.NewPCG(r.Seed, 0))
	spawn(&watchers, (&watcher{actor: r.newActor(seeds), isReference: true}).follow)
	for _, f := range slices.Concat(filters, filters) {
		spawn(&watchers, (&watcher{actor: r.newActor(seeds), filter: f}).follow)
	}
	var disturbing atomic.Bool
	if r.Disturb != nil {
		disturbing.Store(true)
		spawn(&clients, func(ctx context.Context) error {
			defer disturbing.Store(false)
			return r.Disturb(ctx)
		})
	}
	for range r.Clients {
		c := &client{actor: r.newActor(seeds)}
		spawn(&clients, func(ctx context.Context) error { return c.work(ctx, disturbing.Load) })
	}
	clients.Wait()

	stuck := time.AfterFunc(progressTimeout, func() { fail(errors.New("the last expiries and watch events did not come")) })
	defer stuck.Stop()
	spawn(&watchers, (&client{actor: r.newActor(seeds)}).finish)
	watchers.Wait()
	return context.Cause(ctx)
}

func (r *run) start(ctx context.Context) error {
	for _, open := range r.Replicas {
		replica := &replica{open: open}
		if err := replica.connect(); err != nil {
			return err
		}
		r.replicas = append(r.replicas, replica)
	}
	first, err := r.replicas[0].current.Load().list(ctx, filter{}, 0, 0)
	if err != nil {
		return err
	}
	if len(first.objects) > 0 {
		return errors.New("the database has ConfigMaps already")
	}
	r.history.began, r.history.first = time.Now(), first.rev
	r.referenceRev.Store(first.rev)
	return nil
}
