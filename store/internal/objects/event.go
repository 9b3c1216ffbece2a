package objects

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/decodecache"
)

// eventType returns what a change is to a watcher of the selection; "" if it is nothing.
// An object that enters the selection is ADDED. One that leaves it, or the store, is DELETED.
func (h *Handle) eventType(ctx context.Context, c mvcc.Change, s *Selection) (watch.EventType, error) {
	wasSelected, isSelected := c.Prev != nil, !c.Deleted
	if s.Match != nil {
		var current, previous runtime.Object
		var err error
		if isSelected {
			current, err = s.readIfSelected(ctx, c.Record, h.Shared)
		}
		if wasSelected && err == nil {
			previous, err = s.readIfSelected(ctx, c.Prev, h.Shared)
		}
		if err != nil {
			return "", err
		}
		wasSelected, isSelected = previous != nil, current != nil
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
	r := c.Record
	if t == watch.Deleted {
		r = c.Prev
	}
	if wrap == nil {
		return h.sharedAs(ctx, r, c.Rev)
	}
	key := decodecache.Key{Owner: h.cacheOwner, ShownRev: c.Rev, Wrapped: true}
	if wrapped := h.store.decoded.Get(r, key); wrapped != nil {
		return wrapped, nil
	}
	obj, err := h.sharedAs(ctx, r, c.Rev)
	if err != nil {
		return nil, err
	}
	return h.store.decoded.Put(r, key, wrap(obj)), nil
}
