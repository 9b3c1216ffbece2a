// Package object is the store in terms of Kubernetes objects: decoding,
// selecting, secondary indexes, and watch events. Typed collections and the
// apiserver's storage are both thin wrappers of a [Handle].
//
// Codecs, transformers and selectors run with no lock held.
package object

import (
	"sync/atomic"
	"time"

	"github.com/logbook/logbook/store/internal/engine"
)

// Config sets up a store. The options of package store document each field.
type Config struct {
	engine.Config
	DecodedLimit     int64
	BookmarkInterval time.Duration
}

// DefaultConfig returns the defaults that package store documents.
func DefaultConfig() Config {
	return Config{Config: engine.DefaultConfig(), DecodedLimit: 512 << 20, BookmarkInterval: time.Minute}
}

// Store is an engine, and what the handles on it share. It has no exported
// field, as store.DB is defined as this type.
type Store struct {
	engine           *engine.Engine
	catalogue        catalogue
	decoded          *decodedCache
	bookmarkInterval time.Duration
	watchers         atomic.Int64
	wakeups          atomic.Int64
}

// Open starts a store on log, which it owns from now on.
func Open(log engine.Log, config Config) (*Store, error) {
	e, err := engine.Open(log, config.Config)
	if err != nil {
		return nil, err
	}
	return &Store{
		engine:           e,
		catalogue:        catalogue{engine: e, opened: map[string]*atomic.Pointer[Description]{}},
		decoded:          newDecodedCache(config.DecodedLimit, e.IsLive),
		bookmarkInterval: config.BookmarkInterval,
	}, nil
}

// Engine returns the layer below.
func (s *Store) Engine() *engine.Engine {
	return s.engine
}

// Stats is what store.Stats reports.
type Stats struct {
	engine.Stats
	DecodedBytes int64
	Watchers     int64
	Wakeups      int64
}

// Stats returns the current figures.
func (s *Store) Stats() Stats {
	return Stats{Stats: s.engine.Stats(), DecodedBytes: s.decoded.size(), Watchers: s.watchers.Load(), Wakeups: s.wakeups.Load()}
}
