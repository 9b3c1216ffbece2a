package object

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/record"
)

// event returns what a change is to a watcher of the selection; its type is
// empty if it is nothing. The object is shared.
//
// An object that enters the selection is ADDED. One that leaves it, or the
// store, is DELETED, with its previous content and the new version.
func (h *Handle) event(ctx context.Context, c engine.Change, s Selection) (watch.Event, error) {
	var current runtime.Object
	var err error
	if !c.Deleted {
		if current, err = s.pick(ctx, c.Record, h.Shared); err != nil {
			return watch.Event{}, err
		}
	}
	was, is := c.Prev != nil, current != nil
	if was && s.Match != nil {
		previous, err := s.pick(ctx, c.Prev, h.Shared)
		if err != nil {
			return watch.Event{}, err
		}
		was = previous != nil
	}

	switch {
	case was && is:
		return watch.Event{Type: watch.Modified, Object: current}, nil
	case is:
		return watch.Event{Type: watch.Added, Object: current}, nil
	case was:
		last, err := h.sharedAs(ctx, c.Prev, c.Rev)
		return watch.Event{Type: watch.Deleted, Object: last}, err
	}
	return watch.Event{}, nil
}

// wrapped returns the one result of wrap that all watchers get for the event of a change.
func (h *Handle) wrapped(c engine.Change, event watch.Event, wrap func(runtime.Object) runtime.Object) runtime.Object {
	r := c.Record
	if event.Type == watch.Deleted {
		r = c.Prev
	}
	id := decodedID{handle: h, rev: r.Rev, as: c.Rev, wrapped: true}
	if obj := h.store.decoded.get(id); obj != nil {
		return obj
	}
	return h.store.decoded.put(id, r, wrap(event.Object))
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
