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

// Item is an object that has been read.
type Item struct {
	// Object must not be altered, unless the item is private.
	Object  runtime.Object
	Private bool
}

// Own returns the object for the caller to keep and alter. Call it once.
func (i Item) Own() runtime.Object {
	if i.Private {
		return i.Object
	}
	return i.Object.DeepCopyObject()
}

// Read returns the object in r, and keeps it decoded if there is room.
func (h *Handle) Read(ctx context.Context, r *record.Record) (Item, error) {
	return h.load(ctx, r, decodecache.ForRead)
}

func (h *Handle) load(ctx context.Context, r *record.Record, purpose decodecache.Purpose) (Item, error) {
	obj, private, err := h.store.decoded.Load(ctx, r, h.cacheKey(r.Rev), purpose, func() (runtime.Object, error) {
		readBack := h.cacheOwner.ReadBacks.Take(r)
		if readBack == nil {
			return h.Decode(ctx, r)
		}
		// It was decoded from the plaintext. A key that cannot decrypt must show now, and not after a restart.
		if _, _, err := h.Plaintext(ctx, r); err != nil {
			return nil, err
		}
		return readBack, setVersion(readBack, r.Rev)
	})
	return Item{obj, private}, err
}

func (h *Handle) cacheKey(shownRev int64) decodecache.Key {
	return decodecache.Key{Owner: h.cacheOwner, ShownRev: shownRev}
}

// PrivateCopy returns the object in r for the caller to keep. It is for a read that
// is not likely to be repeated, and leaves nothing decoded.
func (h *Handle) PrivateCopy(ctx context.Context, r *record.Record) (runtime.Object, error) {
	item, err := h.readWithoutKeeping(ctx, r)
	if err != nil {
		return nil, err
	}
	return item.Own(), nil
}

// readWithoutKeeping is Read that leaves nothing decoded.
func (h *Handle) readWithoutKeeping(ctx context.Context, r *record.Record) (Item, error) {
	if obj := h.cached(r); obj != nil {
		return Item{Object: obj}, nil
	}
	obj, err := h.Decode(ctx, r)
	return Item{obj, true}, err
}

// readChange is Read for a record that watchers are about to want too.
func (h *Handle) readChange(ctx context.Context, r *record.Record) (Item, error) {
	return h.load(ctx, r, decodecache.ForChange)
}

func (h *Handle) readForIndex(ctx context.Context, r *record.Record, isChange bool) (runtime.Object, error) {
	read := h.readWithoutKeeping
	if isChange {
		read = h.readChange
	}
	item, err := read(ctx, r)
	return item.Object, err
}

// cached returns the shared object of r if it is already decoded, and otherwise nil.
func (h *Handle) cached(r *record.Record) runtime.Object {
	if entry := h.store.decoded.Get(r, h.cacheKey(r.Rev)); entry != nil {
		return entry.Object()
	}
	return nil
}

// Decode is PrivateCopy without the cache, for a caller who must know whether the bytes can be read now.
func (h *Handle) Decode(ctx context.Context, r *record.Record) (runtime.Object, error) {
	plain, _, err := h.Plaintext(ctx, r)
	if err != nil {
		return nil, err
	}
	obj, err := h.Codec.Decode(plain)
	if err == nil {
		err = setVersion(obj, r.Rev)
	}
	if err != nil {
		return nil, &UnreadableError{Key: r.Key, Rev: r.Rev, Err: err}
	}
	return obj, nil
}

// Plaintext undoes the transformer, if there is one. The result is not to be altered.
func (h *Handle) Plaintext(ctx context.Context, r *record.Record) (plain []byte, mustRewrite bool, err error) {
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
