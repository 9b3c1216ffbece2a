package series

import (
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	coreKind = corev1.SchemeGroupVersion.WithKind("Event")
	v1Kind   = eventsv1.SchemeGroupVersion.WithKind("Event")
)

// ToCore converts an Event, losing nothing. The two share their maps, slices
// and pointers. Nil gives nil.
func ToCore(e *eventsv1.Event) *corev1.Event {
	if e == nil {
		return nil
	}
	return &corev1.Event{
		TypeMeta:            retyped(e.TypeMeta, v1Kind, coreKind),
		ObjectMeta:          e.ObjectMeta,
		EventTime:           e.EventTime,
		Series:              (*corev1.EventSeries)(e.Series),
		ReportingController: e.ReportingController,
		ReportingInstance:   e.ReportingInstance,
		Action:              e.Action,
		Reason:              e.Reason,
		InvolvedObject:      e.Regarding,
		Related:             e.Related,
		Message:             e.Note,
		Type:                e.Type,
		Source:              e.DeprecatedSource,
		FirstTimestamp:      e.DeprecatedFirstTimestamp,
		LastTimestamp:       e.DeprecatedLastTimestamp,
		Count:               e.DeprecatedCount,
	}
}

// ToV1 is the inverse of [ToCore].
func ToV1(e *corev1.Event) *eventsv1.Event {
	if e == nil {
		return nil
	}
	return &eventsv1.Event{
		TypeMeta:                 retyped(e.TypeMeta, coreKind, v1Kind),
		ObjectMeta:               e.ObjectMeta,
		EventTime:                e.EventTime,
		Series:                   (*eventsv1.EventSeries)(e.Series),
		ReportingController:      e.ReportingController,
		ReportingInstance:        e.ReportingInstance,
		Action:                   e.Action,
		Reason:                   e.Reason,
		Regarding:                e.InvolvedObject,
		Related:                  e.Related,
		Note:                     e.Message,
		Type:                     e.Type,
		DeprecatedSource:         e.Source,
		DeprecatedFirstTimestamp: e.FirstTimestamp,
		DeprecatedLastTimestamp:  e.LastTimestamp,
		DeprecatedCount:          e.Count,
	}
}

// retyped leaves an empty apiVersion empty, and a wrong one for the codec to refuse.
func retyped(t metav1.TypeMeta, from, to schema.GroupVersionKind) metav1.TypeMeta {
	if t.GroupVersionKind().GroupVersion() == from.GroupVersion() {
		t.APIVersion = to.GroupVersion().String()
	}
	return t
}
