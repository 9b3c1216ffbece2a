// Package server is an API server with no socket: upstream's request handlers
// and generic registry, mounted on a memory store as each resource is first used.
//
// A request goes through route.go, then endpoint.go, then a registry (registry.go), then storage.go.
package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/cluster/collector"
	"github.com/logbook/logbook/store/internal/cluster/kinds"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/series"
)

// Config sets up a server. The options of package fake document it.
type Config struct {
	Store             []store.Option
	Seed              uint64
	StrictNamespaces  bool
	GarbageCollection bool
	// Implied are the kinds of the user's schemes. Each is served until a CRD replaces it.
	Implied    []*kinds.Definition
	Conversion kinds.Conversion

	Mutators, Validators []Hook

	// NewControlPlane, if set, serves the kinds of Builtin in place of those of package kinds.
	NewControlPlane func(*Server) ControlPlane
	Builtin         kinds.Set
}

// Server is safe for concurrent use.
type Server struct {
	config    Config
	db        *store.DB
	inside    *objects.Store
	tasks     objects.Tasks
	random    *random
	collector *collector.Collector // nil for none

	builtin      kinds.Set
	controlPlane ControlPlane   // nil for none
	events       *series.Events // nil with a control plane
	handler      http.Handler   // of a request that has been parsed

	definitionSync sync.Mutex // held from reading a CRD to serving it

	mu          sync.RWMutex // guards the rest
	definitions []*kinds.Definition
	custom      kinds.Set       // of the definitions
	terminating map[string]bool // by the name of a CRD
	mounts      map[*kinds.Kind]*mount
	writes      map[schema.GroupResource]int
	implicit    map[collector.Ref]types.UID // what the server has created unasked
}

// New starts a server that has the namespace "default".
func New(config Config) (*Server, error) {
	const etcdRequestBytes = 3 << 19 // etcd's default limit
	db, err := store.OpenMemory(append(config.Store, store.WithObjectLimit(etcdRequestBytes))...)
	if err != nil {
		return nil, err
	}
	inside, err := access.Store(db)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s := &Server{
		config: config, db: db, inside: inside, tasks: inside.Tasks(), random: newRandom(config.Seed),
		terminating: map[string]bool{}, mounts: map[*kinds.Kind]*mount{}, writes: map[schema.GroupResource]int{}, implicit: map[collector.Ref]types.UID{},
	}
	s.setDefinitions(config.Implied)
	if config.GarbageCollection {
		s.collector = collector.New(internalClient{s}, s.tasks.Reporter())
		_, err = s.tasks.Go(context.Background(), s.collector.Run)
	}
	if err := errors.Join(err, s.startBuiltinKinds()); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func (s *Server) startBuiltinKinds() (err error) {
	s.handler = http.HandlerFunc(s.serve)
	if s.config.NewControlPlane != nil {
		s.builtin = s.config.Builtin
		s.controlPlane = s.config.NewControlPlane(s)
		s.handler = s.controlPlane.Guard(s.handler)
		return nil
	}
	s.builtin = kinds.Builtin()
	// Now and not on first use, or a test that shares the cluster would seem to leak the goroutines.
	s.events, err = series.New(s.db, series.Config{Strict: true})
	return errors.Join(err, s.ensureNamespace(metav1.NamespaceDefault))
}

// HasUsers reports whether the server tells one client from another.
func (s *Server) HasUsers() bool {
	return s.controlPlane != nil
}

// DB returns the store, for tests of its integrity.
func (s *Server) DB() *store.DB {
	return s.db
}

// Close ends every watch and stops the server's goroutines.
func (s *Server) Close() error {
	if s.controlPlane != nil {
		s.controlPlane.Close()
	}
	return s.db.Close()
}

// After is time.After on the server's clock.
func (s *Server) After(d time.Duration) <-chan time.Time {
	return s.tasks.After(d)
}

// WaitIdle returns once there is no garbage to collect.
func (s *Server) WaitIdle(ctx context.Context) error {
	if err := s.tasks.CheckOpen(ctx); err != nil || s.collector == nil {
		return err
	}
	return s.collector.WaitIdle(ctx)
}

// PauseCollection keeps garbage from being collected until resume is called.
func (s *Server) PauseCollection() (resume func()) {
	if s.collector == nil {
		return func() {}
	}
	return s.collector.Pause()
}

// ExpireHistory makes every version handed out so far too old. Compacting to the
// head would leave that one valid, so it first takes a revision, as etcd's compactor does.
func (s *Server) ExpireHistory() error {
	ctx := context.Background()
	for {
		marker := mvcc.Op{Action: mvcc.Put, Key: fmt.Sprint("/expired/", s.inside.Records().State().Head)}
		err := s.inside.CommitBulk(ctx, []mvcc.Op{marker}, nil)
		if err == nil {
			return s.inside.Compact(ctx, s.inside.Records().Peek(marker.Key).Rev)
		}
		if !errors.Is(err, mvcc.ErrConflict) {
			return err
		}
	}
}

// KindOf returns nil for a kind that is not served.
func (s *Server) KindOf(kind schema.GroupVersionKind) *kinds.Kind {
	if k := s.builtin.ByKind[kind]; k != nil {
		return k
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.custom.ByKind[kind]
}

// KindAt returns nil for a resource that is not served.
func (s *Server) KindAt(resource schema.GroupVersionResource) *kinds.Kind {
	if k := s.builtin.ByResource[resource]; k != nil {
		return k
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.custom.ByResource[resource]
}
