package objects

import (
	"context"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/objects/decodecache"
)

// UnreadableError says that a stored value does not give an object.
type UnreadableError struct {
	Key string
	Rev int64
	Err error
	// InTransformer says that the transformer failed, and not the codec.
	InTransformer bool
}

func (e *UnreadableError) Error() string {
	return fmt.Sprintf("the object at %q, version %d, is unreadable: %v", e.Key, e.Rev, e.Err)
}

func (e *UnreadableError) Unwrap() error {
	return e.Err
}

// Status makes e an API error.
func (e *UnreadableError) Status() metav1.Status {
	return metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Reason: metav1.StatusReasonStoreReadError, Message: e.Error(),
	}
}

// Shared returns the object in r, which nobody may alter, and keeps it decoded.
func (h *Handle) Shared(ctx context.Context, r *record.Record) (runtime.Object, error) {
	return h.sharedAs(ctx, r, r.Rev)
}

// sharedAs is Shared with rev as the resourceVersion. A DELETED event has the old object with the new version.
func (h *Handle) sharedAs(ctx context.Context, r *record.Record, rev int64) (runtime.Object, error) {
	key := decodecache.Key{Owner: h.cacheOwner, ShownRev: rev}
	if obj := h.store.decoded.Get(r, key); obj != nil {
		return obj, nil
	}
	obj, err := h.decodeAs(ctx, r, rev)
	if err != nil {
		return nil, err
	}
	return h.store.decoded.Put(r, key, obj), nil
}

// Private returns the object in r for the caller to keep. It is for a read that
// is not likely to be repeated, and leaves nothing decoded.
func (h *Handle) Private(ctx context.Context, r *record.Record) (runtime.Object, error) {
	if obj := h.cached(r); obj != nil {
		return obj.DeepCopyObject(), nil
	}
	return h.Decode(ctx, r)
}

func (h *Handle) readForIndex(ctx context.Context, r *record.Record, cacheIt bool) (runtime.Object, error) {
	if cacheIt {
		return h.Shared(ctx, r)
	}
	if obj := h.cached(r); obj != nil {
		return obj, nil
	}
	return h.Decode(ctx, r)
}

// cached returns the shared object of r if it is already decoded, and otherwise nil.
func (h *Handle) cached(r *record.Record) runtime.Object {
	return h.store.decoded.Get(r, decodecache.Key{Owner: h.cacheOwner, ShownRev: r.Rev})
}

// Decode is Private without the cache, for a caller who must know whether the bytes can be read now.
func (h *Handle) Decode(ctx context.Context, r *record.Record) (runtime.Object, error) {
	return h.decodeAs(ctx, r, r.Rev)
}

func (h *Handle) decodeAs(ctx context.Context, r *record.Record, rev int64) (runtime.Object, error) {
	plain, _, err := h.plaintext(ctx, r)
	if err != nil {
		return nil, err
	}
	obj, err := h.Codec.Decode(plain)
	if err == nil {
		err = setVersion(obj, rev)
	}
	if err != nil {
		return nil, &UnreadableError{Key: r.Key, Rev: r.Rev, Err: err}
	}
	return obj, nil
}

// plaintext undoes the transformer, if there is one.
func (h *Handle) plaintext(ctx context.Context, r *record.Record) (plain []byte, mustRewrite bool, err error) {
	if h.Transformer == nil {
		return r.Value, false, nil
	}
	plain, mustRewrite, err = h.Transformer.FromStorage(ctx, r.Key, r.Value)
	if err != nil {
		return nil, false, &UnreadableError{Key: r.Key, Rev: r.Rev, Err: err, InTransformer: true}
	}
	return plain, mustRewrite, nil
}

func setVersion(obj runtime.Object, rev int64) error {
	accessor, err := meta.Accessor(obj)
	if err == nil {
		accessor.SetResourceVersion(rv.FromRevision(rev).String())
	}
	return err
}
