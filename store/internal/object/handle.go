package object

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/record"
)

// Codec turns objects into bytes that lack the resourceVersion, and back.
type Codec interface {
	Encode(runtime.Object) ([]byte, error)
	Decode([]byte) (runtime.Object, error)
	// Empty returns a new object for a bookmark.
	Empty() runtime.Object
}

// Index gives the value by which a secondary index finds an object.
type Index func(runtime.Object) string

// Layout says where a handle's objects are and how to read them.
type Layout struct {
	Prefix      string
	Description Description
	Codec       Codec
	Indexes     []Index
}

// Handle is one way to see a resource. Several can share one: bytes and history
// are the resource's, while decoded objects and indexes are the handle's.
type Handle struct {
	Layout
	Resource *engine.Resource

	store   *Store
	indexer func() (*indexer, error)       // started on first use
	router  func() (*engine.Router, error) // likewise
}

// NewHandle returns a handle on the resource at layout.Prefix.
func (s *Store) NewHandle(ctx context.Context, layout Layout) (*Handle, error) {
	if err := s.catalogue.enter(ctx, layout.Prefix, layout.Description); err != nil {
		return nil, err
	}
	resource, err := s.engine.Resource(ctx, layout.Prefix)
	if err != nil {
		return nil, err
	}
	h := &Handle{Layout: layout, Resource: resource, store: s}
	h.indexer = sync.OnceValues(func() (*indexer, error) { return startIndexer(context.Background(), h) })
	h.router = sync.OnceValues(func() (*engine.Router, error) { return resource.Route(context.Background(), h.topicsOf) })
	return h, nil
}

// UnreadableError says that a stored value does not decode.
type UnreadableError struct {
	Key string
	Rev int64
	Err error
}

func (e *UnreadableError) Error() string {
	return fmt.Sprintf("the object at %q, version %d, is unreadable: %v", e.Key, e.Rev, e.Err)
}

func (e *UnreadableError) Unwrap() error {
	return e.Err
}

// Status makes e an API error.
func (e *UnreadableError) Status() metav1.Status {
	return metav1.Status{Status: metav1.StatusFailure, Code: 500, Reason: metav1.StatusReasonStoreReadError, Message: e.Error()}
}

// Shared returns the object in r, which nobody may alter, and keeps it decoded.
func (h *Handle) Shared(r *record.Record) (runtime.Object, error) {
	return h.sharedAs(r, r.Rev)
}

// sharedAs gives the object another version, as the event of its deletion does.
func (h *Handle) sharedAs(r *record.Record, rev int64) (runtime.Object, error) {
	id := decodedID{h, r.Rev, rev}
	if obj := h.store.decoded.get(id); obj != nil {
		return obj, nil
	}
	obj, err := h.decode(r, rev)
	if err != nil {
		return nil, err
	}
	h.store.decoded.put(id, r, obj)
	return obj, nil
}

// Private returns the object in r for the caller to keep. It is for a read that
// is not likely to be repeated, and leaves nothing decoded.
func (h *Handle) Private(r *record.Record) (runtime.Object, error) {
	if obj := h.store.decoded.get(decodedID{h, r.Rev, r.Rev}); obj != nil {
		return obj.DeepCopyObject(), nil
	}
	return h.decode(r, r.Rev)
}

func (h *Handle) decode(r *record.Record, rev int64) (runtime.Object, error) {
	obj, err := h.Codec.Decode(r.Value)
	if err == nil {
		err = setVersion(obj, rev)
	}
	if err != nil {
		return nil, &UnreadableError{Key: r.Key, Rev: r.Rev, Err: err}
	}
	return obj, nil
}

func setVersion(obj runtime.Object, rev int64) error {
	accessor, err := meta.Accessor(obj)
	if err == nil {
		accessor.SetResourceVersion(rv.FromRevision(rev).String())
	}
	return err
}
