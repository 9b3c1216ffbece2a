package object

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/engine"
)

// Codec turns objects into bytes that lack the resourceVersion, and back.
type Codec interface {
	Encode(runtime.Object) ([]byte, error)
	Decode([]byte) (runtime.Object, error)
	// Empty returns a new object for a bookmark.
	Empty() runtime.Object
}

// Transformer changes an object's bytes on their way to and from the log, as
// encryption does.
type Transformer interface {
	ToStorage(ctx context.Context, key string, plain []byte) ([]byte, error)
	// FromStorage also says whether the value should be written again, even if unchanged.
	FromStorage(ctx context.Context, key string, stored []byte) (plain []byte, stale bool, err error)
}

// Index gives the value by which a secondary index finds an object.
type Index func(runtime.Object) (string, error)

// Layout says where a handle's objects are and how to read them.
type Layout struct {
	Prefix      string
	Description Description
	// Authoritative makes the catalogue take the description, whatever it had.
	Authoritative bool

	Codec       Codec
	Transformer Transformer // nil for none
	Indexes     []Index
}

// Handle is one way to see a resource. Several can share one: bytes and history
// are the resource's, while decoded objects and indexes are the handle's.
type Handle struct {
	Layout
	Resource *engine.Resource

	store     *Store
	described *atomic.Pointer[Description] // what the catalogue says now
	lifetime  context.Context
	end       context.CancelFunc
	indexer   func() (*indexer, error)       // started on first use
	router    func() (*engine.Router, error) // likewise
}

// NewHandle returns a handle on the resource at layout.Prefix.
func (s *Store) NewHandle(ctx context.Context, layout Layout) (*Handle, error) {
	entry, err := s.catalogue.enter(ctx, layout)
	if err != nil {
		return nil, err
	}
	resource, err := s.engine.Resource(ctx, layout.Prefix)
	if err != nil {
		return nil, err
	}
	h := &Handle{Layout: layout, Resource: resource, store: s, described: entry}
	h.lifetime, h.end = context.WithCancel(context.Background())
	h.indexer = sync.OnceValues(func() (*indexer, error) { return startIndexer(h.lifetime, h) })
	h.router = sync.OnceValues(func() (*engine.Router, error) { return resource.Route(h.lifetime, h.topicsOf) })
	return h, nil
}

// Close ends the handle's watches and drops its indexes and decoded objects.
// The resource stays as it is.
func (h *Handle) Close() {
	h.end()
	h.store.decoded.drop(h)
	if h.Resource.Usage().Objects == 0 { // it may be gone for good, as with its CRD
		h.Resource.ClearRing()
	}
}
