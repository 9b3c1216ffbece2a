// Package mvcc is the store in terms of bytes: keys, opaque values,
// compare-and-swap on a revision, snapshots and feeds of changes.
//
// The head is the newest revision. The floor is the oldest that can still be
// read: compaction raises it, and frees the history below.
//
// A revision numbers one change. The log makes changes durable, and the index (package
// keyindex) finds them by key. Each resource has a ring of its latest changes in
// memory (package cache), from which a feed gives them to one watcher.
//
// To follow a write, start in commit.go. To follow a watch event, start in feed.go.
package mvcc

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/notify"
	"github.com/logbook/logbook/store/internal/base/pipeline"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/base/tasks"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/mvcc/keyindex"
)

// Engine is safe for concurrent use.
//
// The lock order is compactor.running, then mu, then a ring's lock. queue.mu is
// never held with another. Neither the log nor a user's code is called with mu held.
type Engine struct {
	config Config
	tasks  *tasks.Runner
	log    log.Log
	shared log.SharedLog // the same log if it is shared, and otherwise nil
	files  log.FileLog   // the same log if it is in files, and otherwise nil

	// mu guards these fields, and the counts of each resource. They change by
	// whole groups, and only once the group is durable.
	mu        sync.RWMutex
	state     record.State
	index     *keyindex.Index
	meta      *keyindex.Metadata
	resources map[string]*Resource // by prefix

	// published is the revision through which the rings have every change. It
	// trails the head while a group is being published.
	published atomic.Int64

	queue     queue
	pauser    pauser
	evictors  evictors
	expirer   expirer
	compactor compactor
	counts    countCache

	lastPoll     atomic.Pointer[time.Time] // see NotePoll
	keepsLineage atomic.Bool               // meta has record.LineageKey; set with mu held

	commits     commitCounter
	ringMisses  atomic.Int64
	countScans  atomic.Int64
	pinnedBytes atomic.Int64 // of the history that feeds have read and may still use

	refusal  atomic.Pointer[refusal] // of the last growing write; nil if it was accepted
	diskFull notify.Signal

	failure atomic.Pointer[error] // set by a panic in a commit
	closing sync.Once
}

// Open loads commitLog and starts an engine on it. The engine owns the log from
// now on, and closes it if it fails.
func Open(commitLog log.Log, config Config) (*Engine, error) {
	e := &Engine{
		config:    config,
		tasks:     tasks.NewRunner(config.Clock, config.Reporter),
		log:       commitLog,
		index:     keyindex.New(),
		meta:      keyindex.NewMetadata(),
		resources: map[string]*Resource{},
		pauser:    pauser{slot: make(chan struct{}, 1)},
		evictors:  evictors{byPrefix: map[string]Evictor{}},
		expirer:   expirer{sooner: notify.NewSignal()},
		diskFull:  notify.NewSignal(),
		compactor: compactor{wake: notify.NewSignal(), running: make(chan struct{}, 1)},
	}
	if err := e.load(); err != nil {
		return nil, errors.Join(err, commitLog.Close())
	}
	e.files, _ = commitLog.(log.FileLog)
	if shared, ok := commitLog.(log.SharedLog); ok {
		e.shared, e.queue.capacity = shared, shared.Capacity()
		shared.Follow(follower{e})
	}
	if err := e.startBackgroundWork(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func (e *Engine) load() (err error) {
	indexing := pipeline.Start(func(r *record.Record) { e.index.Apply(r) })
	e.state, err = e.log.Load(record.Visitor{Record: indexing.Send, Meta: e.meta.Apply})
	indexing.Wait()
	e.published.Store(e.state.Head)
	e.noteMetadata()

	isBackup := len(e.meta.Get(BackupKey).Value) > 0
	if err == nil && isBackup && !e.config.ReadOnly && !e.config.AllowBackup {
		return errBackup
	}
	return err
}

func (e *Engine) startBackgroundWork() error {
	start := func(task func(context.Context)) error {
		_, err := e.tasks.Go(context.Background(), task)
		return err
	}
	switch {
	case !e.config.ReadOnly:
		if e.files != nil {
			if err := start(e.reportFullDiskInBackground); err != nil {
				return err
			}
		}
		first := e.scheduleCompaction() // now, as a test may step the clock as soon as Open returns
		return errors.Join(start(func(ctx context.Context) { e.compactInBackground(ctx, first) }), start(e.expireInBackground))
	case e.shared != nil:
		return start(e.freeInBackground)
	}
	return nil
}

// Close ends every task, commits what is queued and closes the log. Later
// calls wait for the first, and return nil.
func (e *Engine) Close() (err error) {
	e.closing.Do(func() {
		e.tasks.Close()
		e.queue.close()

		e.compactor.running <- struct{}{} // a caller's compaction may be in a round
		defer e.compactor.resume()
		err = e.log.Close()
	})
	return err
}

// Tasks returns the engine's clock, and runs work that ends with the engine.
func (e *Engine) Tasks() *tasks.Runner {
	return e.tasks
}

// CheckWritable returns why a write made with ctx would be refused, or nil.
func (e *Engine) CheckWritable(ctx context.Context) error {
	if err := e.tasks.CheckOpen(ctx); err != nil {
		return err
	}
	if e.config.ReadOnly {
		return errs.ReadOnly()
	}
	return cmp.Or(e.lastingFailure(), e.tasks.ClockErr())
}

// lastingFailure returns why no write can succeed until the engine is reopened, or nil.
func (e *Engine) lastingFailure() error {
	if failure := e.failure.Load(); failure != nil {
		return *failure
	}
	return e.log.Err()
}

// Shared reports whether other replicas write to the log too.
func (e *Engine) Shared() bool {
	return e.shared != nil
}

// ReadOnly reports whether all writes are refused.
func (e *Engine) ReadOnly() bool {
	return e.config.ReadOnly
}

// SizeLimit returns the most that live objects and history may take.
func (e *Engine) SizeLimit() int64 {
	return e.config.SizeLimit
}

// State returns the head and the floor. On a shared log they may be behind another engine's.
func (e *Engine) State() record.State {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.state
}
