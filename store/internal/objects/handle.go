package objects

import (
	"context"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
	"github.com/logbook/logbook/store/internal/objects/decodecache"
	"github.com/logbook/logbook/store/internal/objects/secondary"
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

// Layout says where a handle's objects are and how to read them.
type Layout struct {
	Prefix      string
	Description catalogue.Description
	// Authoritative makes Description replace whatever the catalogue has for the prefix.
	Authoritative bool

	Codec Codec
	// SerialDecode keeps one list from calling the codec on several goroutines.
	SerialDecode bool
	// Decoding, if set, lets handles share their decoded objects.
	Decoding    decodecache.Decoding
	Transformer Transformer // nil for none
	Indexes     []secondary.Index
	// PermanentIndexes keeps them while no list or watch uses them.
	PermanentIndexes bool
}

// Handle is one way to see a resource. Several can be open on one: bytes and
// history are the resource's, while the codec and the indexes are the handle's.
type Handle struct {
	Layout
	Resource *mvcc.Resource

	store      *Store
	catalogued *atomic.Pointer[catalogue.Description] // what the catalogue says now
	indexes    *secondary.Indexes

	cacheOwner   *decodecache.Owner
	releaseCache func()

	lifetime context.Context // ends with Close
	cancel   context.CancelFunc
}

// NewHandle returns a handle on the resource at layout.Prefix.
func (s *Store) NewHandle(ctx context.Context, layout Layout) (*Handle, error) {
	catalogued, err := s.catalogue.Register(ctx, layout.Prefix, layout.Description, layout.Authoritative)
	if err != nil {
		return nil, err
	}
	resource, err := s.engine.Resource(ctx, layout.Prefix)
	if err != nil {
		return nil, err
	}
	layout.Codec = guardedCodec{layout.Codec}
	if layout.Transformer != nil {
		layout.Transformer = guardedTransformer{layout.Transformer}
	}
	h := &Handle{Layout: layout, Resource: resource, store: s, catalogued: catalogued}
	h.lifetime, h.cancel = context.WithCancel(context.Background())
	h.cacheOwner, h.releaseCache = s.decoded.Acquire(layout.Decoding)
	h.indexes = secondary.New(h.lifetime, secondary.Source{
		Engine: s.engine, Resource: resource, Indexes: layout.Indexes, Permanent: layout.PermanentIndexes,
		Read: h.readForIndex, AddWatchers: h.cacheOwner.AddWatchers,
	})
	return h, nil
}

// Catalogued returns what the catalogue says of the resource, which another program may have written.
func (h *Handle) Catalogued() catalogue.Description {
	return *h.catalogued.Load()
}

// NoteStoredVersion records that objects are now written in the handle's API version, and whether some are of another.
func (h *Handle) NoteStoredVersion(ctx context.Context, mixed bool) error {
	return h.store.catalogue.SetVersion(ctx, h.Prefix, h.Description.Version, mixed)
}

// Close ends the handle's watches and drops its indexes and its own decoded
// objects. The resource stays as it is.
func (h *Handle) Close() {
	h.cancel()
	h.releaseCache()
	if h.Resource.Usage().Objects == 0 { // it may be gone for good, as with its CRD
		h.Resource.ClearRing()
	}
}
