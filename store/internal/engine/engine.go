// Package engine is the store in terms of bytes: keys, opaque values,
// compare-and-swap on a revision, snapshots and feeds of changes.
//
// The way of a write is in commit.go, and that of a watch event in feed.go.
package engine

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/logbook/logbook/store/internal/index"
	"github.com/logbook/logbook/store/internal/problem"
	"github.com/logbook/logbook/store/internal/record"
	"github.com/logbook/logbook/store/internal/relay"
)

// Engine is safe for concurrent use. It calls no code of its user's with a
// lock held.
type Engine struct {
	config Config
	log    Log
	shared SharedLog // the log again, if it is one

	mu        sync.RWMutex // guards the fields below, and the counts of each resource
	state     record.State
	index     *index.Index
	meta      *index.Metadata
	resources map[string]*Resource // by prefix

	// published is the revision through which the rings have every change. It
	// trails the head while a group is being published.
	published atomic.Int64

	queue     queue
	expirer   expirer
	compactor compactor
	counts    countMemo

	commits    commitCounter
	ringMisses atomic.Int64
	countScans atomic.Int64
	feedsHold  atomic.Int64 // the bytes of history that feeds have read and may still use

	lifeMu   sync.Mutex      // orders the start of a task with Close
	lifetime context.Context // ends with Close
	end      context.CancelFunc
	tasks    sync.WaitGroup
	closing  sync.Once
}

// Open loads log and starts an engine on it. The engine owns log from now on,
// and closes it if it fails.
func Open(log Log, config Config) (*Engine, error) {
	e := &Engine{
		config:    config,
		log:       log,
		index:     index.New(),
		meta:      index.NewMetadata(),
		resources: map[string]*Resource{},
		expirer:   expirer{sooner: newSignal()},
		compactor: compactor{pressure: newSignal(), turn: make(chan struct{}, 1)},
	}
	var err error
	indexing := relay.To(func(r *record.Record) { e.index.Apply(r) })
	e.state, err = log.Load(record.Visitor{Record: indexing.Pass, Meta: e.meta.Apply})
	indexing.Wait()
	if err == nil && !config.ReadOnly && !config.AllowBackup && len(e.meta.Get(BackupKey).Value) > 0 {
		err = errBackup
	}
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	e.published.Store(e.state.Head)

	e.lifetime, e.end = context.WithCancel(context.Background())
	if e.shared, _ = log.(SharedLog); e.shared != nil {
		e.queue.capacity = e.shared.Capacity()
		e.shared.Follow(follower{e})
	}
	if !config.ReadOnly {
		firstCompaction := e.Now().Add(e.compactionInterval())
		e.tasks.Go(func() { e.compactInBackground(firstCompaction) })
		e.tasks.Go(e.expireInBackground)
	} else if e.shared != nil {
		e.tasks.Go(e.freeInBackground)
	}
	return e, nil
}

// Go runs task in a goroutine, which Close waits for. The task's context ends
// with ctx, with Close, or with a call of the function returned.
func (e *Engine) Go(ctx context.Context, task func(context.Context)) (context.CancelFunc, error) {
	e.lifeMu.Lock()
	defer e.lifeMu.Unlock()
	if e.isClosed() {
		return nil, problem.Closed()
	}
	ctx, cancel := context.WithCancel(ctx)
	unlink := context.AfterFunc(e.lifetime, cancel)
	e.tasks.Go(func() {
		defer cancel()
		defer unlink()
		task(ctx)
	})
	return cancel, nil
}

// Close commits what is queued, ends every task and closes the log. Later
// calls wait for the first, and return nil.
func (e *Engine) Close() (err error) {
	e.closing.Do(func() {
		e.lifeMu.Lock()
		e.end()
		e.lifeMu.Unlock()

		e.queue.close()
		e.tasks.Wait()

		_ = e.compactor.pause(context.Background()) // a caller's compaction may be in a round
		defer e.compactor.resume()
		err = e.log.Close()
	})
	return err
}

func (e *Engine) isClosed() bool {
	return e.lifetime.Err() != nil
}

// Usable returns why a call made with ctx cannot go on, or nil.
func (e *Engine) Usable(ctx context.Context) error {
	if e.isClosed() {
		return problem.Closed()
	}
	return ctx.Err()
}

// ReadOnly reports whether all writes are refused.
func (e *Engine) ReadOnly() bool {
	return e.config.ReadOnly
}

// Logger returns where background work reports its failures.
func (e *Engine) Logger() *slog.Logger {
	return e.config.Logger
}

// State returns the head and the floor, as far as this engine has come.
func (e *Engine) State() record.State {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.state
}

// Head returns the newest revision that any engine on the log has given out.
func (e *Engine) Head(ctx context.Context) (int64, error) {
	if err := e.CatchUp(ctx); err != nil {
		return 0, err
	}
	return e.State().Head, nil
}

// signal wakes one goroutine. Signals that come while it is busy merge into one.
type signal chan struct{}

func newSignal() signal {
	return make(signal, 1)
}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
