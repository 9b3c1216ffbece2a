package series

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/tools/record"
)

// Sink returns the sink for a broadcaster of client-go's tools/events.
//
// To its caller each name is an Event of its own, even once folded: a count that
// it sends is that name's, and so is the one in the reply.
func (e *Events) Sink() events.EventSink {
	return sink[eventsv1.Event]{e, eventsv1.Resource("events"), e.admitV1, ToCore, ToV1}
}

// LegacySink is [Events.Sink] for a broadcaster of client-go's tools/record.
func (e *Events) LegacySink() record.EventSink {
	same := func(event *corev1.Event) *corev1.Event { return event }
	return legacySink{sink[corev1.Event]{e, corev1.Resource("events"), e.admitCore, same, same}}
}

type legacySink struct {
	sink sink[corev1.Event]
}

func (s legacySink) Create(event *corev1.Event) (*corev1.Event, error) {
	return s.sink.Create(context.Background(), event)
}

func (s legacySink) Update(event *corev1.Event) (*corev1.Event, error) {
	return s.sink.Update(context.Background(), event)
}

func (s legacySink) Patch(event *corev1.Event, patch []byte) (*corev1.Event, error) {
	return s.sink.Patch(context.Background(), event, patch)
}

// sink serves the API whose Event is E.
type sink[E corev1.Event | eventsv1.Event] struct {
	events   *Events
	resource schema.GroupResource
	admit    admitter
	toCore   func(*E) *corev1.Event
	fromCore func(*corev1.Event) *E
}

func (s sink[E]) Create(ctx context.Context, given *E) (*E, error) {
	return s.write(ctx, given, func(txn *countTxn, event *corev1.Event) (nameCount, *corev1.Event, error) {
		if event.Name == "" {
			return s.create(txn, event)
		}
		switch own, err := txn.countOf(nameOf(event)); {
		case err != nil:
			return own, nil, err
		case own.target != nil:
			return s.recreate(txn, own, event)
		}
		return s.create(txn, event)
	})
}

func (s sink[E]) create(txn *countTxn, event *corev1.Event) (nameCount, *corev1.Event, error) {
	named := *event
	if named.Name == "" && named.GenerateName != "" { // the rules need a name, which the collection has yet to give
		named.Name = named.GenerateName + "0"
	}
	admitted, err := s.admit(&named, nil)
	if err != nil {
		return nameCount{}, nil, err
	}
	admitted.Name = event.Name
	c, err := txn.create(admitted)
	if err != nil {
		return nameCount{}, nil, err
	}
	return nameCount{c, nameOf(c.event), c.own}, c.event, nil
}

// recreate handles a create of a name that is in use. If it was folded, its
// reporter is only saying again how often it has occurred.
func (s sink[E]) recreate(txn *countTxn, own nameCount, event *corev1.Event) (nameCount, *corev1.Event, error) {
	if own.isSurvivor() {
		return own, nil, apierrors.NewAlreadyExists(s.resource, event.Name)
	}
	same, err := s.events.sameKey(own.target.event, event)
	if err != nil {
		return own, nil, err
	}
	if !same {
		return s.create(txn, event)
	}
	event, err = s.admit(event, nil)
	if err != nil {
		return own, nil, err
	}
	count := max(own.count, int64(Count(event)))
	return own, withCount(event, count, LastSeen(event)), txn.setCount(own, count, LastSeen(event))
}

func (s sink[E]) Update(ctx context.Context, given *E) (*E, error) {
	return s.replace(ctx, given, func(*corev1.Event) (*corev1.Event, error) { return s.toCore(given), nil })
}

// Patch applies a strategic merge patch.
func (s sink[E]) Patch(ctx context.Context, given *E, patch []byte) (*E, error) {
	return s.replace(ctx, given, func(current *corev1.Event) (*corev1.Event, error) {
		patched, err := applyPatch(s.fromCore(current), patch)
		if err != nil {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("the patch of %q does not apply: %v", current.Name, err))
		}
		return s.toCore(patched), nil
	})
}

// applyPatch does not take the Event through JSON text, which would alter a note
// that was cut in the middle of a character.
func applyPatch[E corev1.Event | eventsv1.Event](event *E, patch []byte) (_ *E, err error) {
	defer func() {
		if cause := recover(); cause != nil { // strategicpatch panics on an object where it expects a key
			err = fmt.Errorf("%v", cause)
		}
	}()
	var changes map[string]any
	if err := json.Unmarshal(patch, &changes); err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(event)
	if err != nil {
		return nil, err
	}
	content, err = strategicpatch.StrategicMergeMapPatch(content, changes, event)
	if err != nil {
		return nil, err
	}
	var patched E
	return &patched, runtime.DefaultUnstructuredConverter.FromUnstructured(content, &patched)
}

func (s sink[E]) replace(ctx context.Context, given *E, change func(*corev1.Event) (*corev1.Event, error)) (*E, error) {
	return s.write(ctx, given, func(txn *countTxn, event *corev1.Event) (nameCount, *corev1.Event, error) {
		own, err := s.existingCountOf(txn, event)
		if err != nil {
			return own, nil, err
		}
		current := ownView(own, event)
		changed, err := change(current)
		if err != nil {
			return own, nil, err
		}
		if nameOf(changed) != own.name {
			return own, nil, apierrors.NewBadRequest(fmt.Sprintf("a patch cannot rename %q to %q", own.name, nameOf(changed)))
		}
		changed, err = s.admit(changed, current)
		if err != nil {
			return own, nil, err
		}
		if own.isSurvivor() {
			own.target.rewrite(changed)
		}
		return own, changed, txn.setCount(own, int64(Count(changed)), LastSeen(changed))
	})
}

// existingCountOf is a 404 if the name has no count, or if it was another Event
// that was folded under it. An older-style Event may change its message, and so
// its key, and is taken at its word.
func (s sink[E]) existingCountOf(txn *countTxn, event *corev1.Event) (nameCount, error) {
	own, err := txn.countOf(nameOf(event))
	exists := own.target != nil
	if err == nil && exists && !own.isSurvivor() && !event.EventTime.IsZero() {
		exists, err = s.events.sameKey(own.target.event, event)
	}
	if err == nil && !exists {
		err = apierrors.NewNotFound(s.resource, event.Name)
	}
	return own, err
}

// ownView returns the Event as the reporter of one name knows it. Only its
// count is kept of a folded name; the rest is what the reporter says it is.
func ownView(own nameCount, reported *corev1.Event) *corev1.Event {
	switch {
	case !own.isSurvivor():
		return withCount(reported, own.count, LastSeen(reported))
	case own.target.series != "":
		return withCount(own.target.event, own.count, own.target.last)
	}
	return own.target.event
}

// write runs fn, which returns the count it wrote and the Event as its reporter
// should see it, and makes the reply.
func (s sink[E]) write(ctx context.Context, given *E, fn func(*countTxn, *corev1.Event) (nameCount, *corev1.Event, error)) (*E, error) {
	if given == nil {
		return nil, apierrors.NewBadRequest("the Event is nil")
	}
	var own nameCount
	var view *corev1.Event
	_, err := s.events.transact(ctx, func(txn *countTxn) (err error) {
		own, view, err = fn(txn, s.toCore(given))
		return err
	})
	if err != nil {
		return nil, err
	}
	stored := own.target.event
	if own.target.series == "" {
		return s.fromCore(stored), nil
	}
	view = view.DeepCopy()
	view.ResourceVersion = stored.ResourceVersion
	return s.fromCore(view), nil
}
