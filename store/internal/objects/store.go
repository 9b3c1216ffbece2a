// Package objects is the store in terms of Kubernetes objects: decoding,
// selecting, secondary indexes, and watch events. Typed collections and the
// apiserver's storage are both thin wrappers of a [Handle].
//
// Every write goes through this package: nothing above it can reach the engine's
// Commit. Codecs, transformers and selectors run with no lock held.
package objects

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
	"github.com/logbook/logbook/store/internal/objects/decodecache"
)

// Store is an engine, and what the handles on it share.
type Store struct {
	engine           *mvcc.Engine
	tasks            Tasks
	catalogue        *catalogue.Catalogue
	decoded          *decodecache.Cache
	contention       contention
	rawWriters       sync.RWMutex // shared by the attempts of Raw.Transact, unless one must be alone
	bookmarkInterval time.Duration
	watchers         atomic.Int64
	wakeups          atomic.Int64
	measurements     measurements
}

// Open starts a store on commitLog, which it owns from now on.
func Open(commitLog log.Log, config Config) (*Store, error) {
	var engine *mvcc.Engine
	decoded := decodecache.New(config.DecodedLimit, func(key string) *record.Record { return engine.Peek(key) })
	config.DecodeCache = decoded
	engine, err := mvcc.Open(commitLog, config.Config)
	if err != nil {
		return nil, err
	}
	s := &Store{
		engine:           engine,
		tasks:            engineTasks{engine.Tasks(), engine},
		catalogue:        catalogue.New(engine),
		decoded:          decoded,
		contention:       contention{queues: map[string]*turnQueue{}},
		bookmarkInterval: config.BookmarkInterval,
	}
	s.measurements.caughtUp.Store(new(time.Now()))
	return s, nil
}

// Close ends every task and closes the log.
func (s *Store) Close() error {
	return s.engine.Close()
}

// Failure returns why the store needs reopening, or nil. One that is full or read-only does not.
func (s *Store) Failure() error {
	err := s.engine.CheckWritable(context.Background())
	if errors.Is(err, errs.ErrReadOnly) || errors.Is(err, errs.ErrFull) {
		return nil
	}
	return err
}

// Compact raises the floor to rev, and frees the history below it.
func (s *Store) Compact(ctx context.Context, rev int64) error {
	return s.engine.Compact(ctx, rev)
}

// Catalogue returns the description of every resource, by key prefix.
func (s *Store) Catalogue() (map[string]catalogue.Description, error) {
	return s.catalogue.All()
}

// Stats is what store.Stats reports.
type Stats struct {
	mvcc.Stats
	DecodedBytes int64
	Watchers     int64
	Wakeups      int64
}

// Stats returns the current figures.
func (s *Store) Stats() Stats {
	return Stats{Stats: s.engine.Stats(), DecodedBytes: s.decoded.Bytes(), Watchers: s.watchers.Load(), Wakeups: s.wakeups.Load()}
}
