package object

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/record"
)

// eventType returns what a change is to a watcher of the selection; "" if it is nothing.
// An object that enters the selection is ADDED. One that leaves it, or the store, is DELETED.
func (h *Handle) eventType(ctx context.Context, c engine.Change, s *Selection) (watch.EventType, error) {
	was, is := c.Prev != nil, !c.Deleted
	if s.Match != nil {
		var current, previous runtime.Object
		var err error
		if is {
			current, err = s.pick(ctx, c.Record, h.Shared)
		}
		if was && err == nil {
			previous, err = s.pick(ctx, c.Prev, h.Shared)
		}
		if err != nil {
			return "", err
		}
		was, is = previous != nil, current != nil
	}
	switch {
	case was && is:
		return watch.Modified, nil
	case is:
		return watch.Added, nil
	case was:
		return watch.Deleted, nil
	}
	return "", nil
}

// eventObject returns the shared object of an event, or the one result of wrap
// that all watchers get for it. A DELETED has the previous content and the new version.
func (h *Handle) eventObject(ctx context.Context, c engine.Change, t watch.EventType, wrap func(runtime.Object) runtime.Object) (runtime.Object, error) {
	r := c.Record
	if t == watch.Deleted {
		r = c.Prev
	}
	if wrap == nil {
		return h.sharedAs(ctx, r, c.Rev)
	}
	id := decodedID{handle: h, rev: r.Rev, as: c.Rev, wrapped: true}
	if wrapped := h.store.decoded.get(id, r); wrapped != nil {
		return wrapped, nil
	}
	obj, err := h.sharedAs(ctx, r, c.Rev)
	if err != nil {
		return nil, err
	}
	return h.store.decoded.put(id, r, wrap(obj)), nil
}

// topicsOf returns the indexed values that a change enters, keeps or leaves.
func (h *Handle) topicsOf(ctx context.Context, c engine.Change) (topics []string) {
	for _, r := range []*record.Record{c.Prev, c.Record} {
		if r == nil || r.Deleted {
			continue
		}
		var values []string
		obj, err := h.Shared(ctx, r)
		if err == nil {
			values, err = h.indexValues(r, obj)
		}
		if err != nil {
			return nil // which touches every watcher, and each meets the error itself
		}
		for i, value := range values {
			topics = append(topics, Term{i, value}.topic())
		}
	}
	return topics
}
