package objects

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/decodecache"
)

// eventType returns what a change is to a watcher of the selection; "" if it is nothing.
// An object that enters the selection is ADDED. One that leaves it, or the store, is DELETED.
func (h *Handle) eventType(ctx context.Context, c mvcc.Change, s *Selection) (watch.EventType, error) {
	wasSelected, isSelected := c.Prev != nil, !c.Deleted
	if s.Match != nil {
		var current, previous Item
		var err error
		if isSelected {
			current, err = s.readIfSelected(ctx, c.Record, h.readChange)
		}
		if wasSelected && err == nil {
			previous, err = s.readIfSelected(ctx, c.Prev, h.readChange)
		}
		if err != nil {
			return "", err
		}
		wasSelected, isSelected = previous.Object != nil, current.Object != nil
	}
	switch {
	case wasSelected && isSelected:
		return watch.Modified, nil
	case isSelected:
		return watch.Added, nil
	case wasSelected:
		return watch.Deleted, nil
	}
	return "", nil
}

// eventObject returns the shared object of an event, or the one result of wrap
// that all watchers get for it. A DELETED has the previous content and the new version.
func (h *Handle) eventObject(ctx context.Context, c mvcc.Change, t watch.EventType, wrap func(runtime.Object) runtime.Object) (runtime.Object, error) {
	r, key := c.Record, h.cacheKey(c.Rev)
	if t == watch.Deleted {
		r = c.Prev
	}
	if wrap == nil && t != watch.Deleted {
		item, err := h.readChange(ctx, r)
		return item.Object, err
	}
	key.Wrapped = wrap != nil
	if entry := h.store.decoded.Get(r, key); entry != nil { // as for all watchers but the first
		return entry.Object(), nil
	}
	obj, _, err := h.store.decoded.Load(ctx, r, key, decodecache.ForChange, func() (runtime.Object, error) {
		if wrap == nil {
			return h.deletedObject(ctx, c)
		}
		plain, err := h.eventObject(ctx, c, t, nil)
		if err != nil {
			return nil, err
		}
		return wrap(plain), nil
	})
	return obj, err
}

func (h *Handle) deletedObject(ctx context.Context, c mvcc.Change) (runtime.Object, error) {
	last, err := h.readChange(ctx, c.Prev)
	if err != nil {
		return nil, err
	}
	obj := last.Own()
	return obj, setVersion(obj, c.Rev)
}

// Encodings is where the serialisations of one shared object are kept. In the zero value none are.
type Encodings struct {
	cache *decodecache.Cache
	entry *decodecache.Entry
}

func (h *Handle) encodingsOf(r *record.Record) Encodings {
	return Encodings{h.store.decoded, h.store.decoded.Get(r, h.cacheKey(r.Rev))}
}

// Append appends to out the serialisation that is kept under id, and reports whether there is one.
func (e Encodings) Append(out []byte, id runtime.Identifier) (_ []byte, found bool) {
	if e.entry == nil {
		return out, false
	}
	return e.entry.AppendEncoding(out, string(id))
}

// Offer keeps a serialisation for as long as the object, if that takes little memory. It does not keep data itself.
func (e Encodings) Offer(id runtime.Identifier, data []byte) {
	if e.entry != nil {
		e.cache.KeepEncoding(e.entry, string(id), data)
	}
}
