package series

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// Query picks the Events of a timeline. Whatever is left zero picks all.
type Query struct {
	// Namespace is that of the Events. Those about a cluster-scoped object are
	// usually in "default".
	Namespace string
	// About is the object that they are about. Only the fields that are set must
	// match, and never its resourceVersion.
	About corev1.ObjectReference
	// Since and Until are a range of time, ends included. A series is in it if
	// any of the time from its first to its last occurrence is.
	Since, Until time.Time
	// Limit keeps only so many of the latest.
	Limit int
}

// FirstSeen is [LastSeen] for the first occurrence: the earliest of an Event's times.
func FirstSeen(e *corev1.Event) time.Time {
	if e == nil {
		return time.Time{}
	}
	first, _ := span(e)
	return first
}

// Timeline returns Events in the order of [LastSeen], oldest first, and by
// namespace and name where that is the same.
func (e *Events) Timeline(ctx context.Context, q Query) ([]*corev1.Event, error) {
	if q.Limit < 0 || !q.Until.IsZero() && q.Until.Before(q.Since) {
		return nil, apierrors.NewBadRequest(fmt.Sprintf(
			"the timeline has Since %v, Until %v and Limit %d: Until must not be before Since, nor Limit negative", q.Since, q.Until, q.Limit))
	}
	var timeline []*corev1.Event
	for event, err := range e.core.All(ctx, q.Namespace, metav1.ListOptions{FieldSelector: q.selector()}) {
		if err != nil {
			return nil, err
		}
		if first, last := span(event); last.Before(q.Since) || !q.Until.IsZero() && first.After(q.Until) {
			continue
		}
		if timeline = append(timeline, event); q.Limit > 0 && len(timeline)/2 > q.Limit {
			timeline = q.latest(timeline)
		}
	}
	return q.latest(timeline), nil
}

func (q Query) selector() string {
	wanted := fields.Set{}
	for name, value := range map[string]string{
		"apiVersion": q.About.APIVersion, "kind": q.About.Kind, "namespace": q.About.Namespace,
		"name": q.About.Name, "uid": string(q.About.UID), "fieldPath": q.About.FieldPath,
	} {
		if value != "" {
			wanted["involvedObject."+name] = value
		}
	}
	return wanted.AsSelector().String()
}

// latest sorts events and drops those beyond the limit.
func (q Query) latest(events []*corev1.Event) []*corev1.Event {
	slices.SortFunc(events, func(a, b *corev1.Event) int {
		return cmp.Or(LastSeen(a).Compare(LastSeen(b)), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	if q.Limit > 0 && len(events) > q.Limit {
		return slices.Delete(events, 0, len(events)-q.Limit)
	}
	return events
}
