package dynamic

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/series"
)

type eventDecodeFunc = func(*record.Record) (*corev1.Event, error)

func (r Resource) isEvents() bool {
	return r.Kind == "Event" && (r.Group == corev1.GroupName || r.Group == eventsv1.GroupName)
}

// eventDecoder reads the Events of either API as core/v1.
func eventDecoder(r Resource) (eventDecodeFunc, error) {
	switch {
	case !r.isEvents():
		return nil, fmt.Errorf("the database has none of Kubernetes' Events: its %v are of another kind", r)
	case r.Group == eventsv1.GroupName:
		return typedEventDecoder(r, series.ToCore)
	}
	return typedEventDecoder(r, func(e *corev1.Event) *corev1.Event { return e })
}

func typedEventDecoder[T codec.Object](r Resource, toCore func(T) *corev1.Event) (eventDecodeFunc, error) {
	c, err := codec.New[T](r.groupKind().WithVersion("v1"), codec.Protobuf) // it decodes every format
	if err != nil {
		return nil, err
	}
	return func(stored *record.Record) (*corev1.Event, error) {
		typed, err := c.Decode(stored.Value)
		if err != nil {
			return nil, &objects.UnreadableError{Key: stored.Key, Rev: stored.Rev, Err: err}
		}
		typed.SetResourceVersion(rv.FromRevision(stored.Rev).String())
		return toCore(typed), nil
	}, nil
}
