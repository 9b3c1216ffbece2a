package series

import (
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Count returns how many occurrences an Event stands for, whichever field says
// so. It is at least 1, but for nil.
func Count(e *corev1.Event) int32 {
	switch {
	case e == nil:
		return 0
	case e.Series != nil:
		return max(e.Series.Count, 1)
	}
	return max(e.Count, 1)
}

// LastSeen returns when an Event last occurred: the latest of the times it
// carries, or its creation time if it carries none.
func LastSeen(e *corev1.Event) time.Time {
	if e == nil {
		return time.Time{}
	}
	_, last := span(e)
	return last
}

// span returns the earliest and the latest time of an Event.
func span(e *corev1.Event) (first, last time.Time) {
	times := [4]time.Time{e.EventTime.Time, e.FirstTimestamp.Time, e.LastTimestamp.Time}
	if e.Series != nil {
		times[3] = e.Series.LastObservedTime.Time
	}
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
		last = later(last, t)
	}
	if first.IsZero() {
		return e.CreationTimestamp.Time, e.CreationTimestamp.Time
	}
	return first, last
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func saturated(count int64) int32 {
	return int32(min(max(count, 1), math.MaxInt32))
}

// withCount returns a shallow copy of e that has the count and last time, in
// the fields that its style uses.
func withCount(e *corev1.Event, count int64, last time.Time) *corev1.Event {
	counted := *e
	switch usesSeries := e.Series != nil || !e.EventTime.IsZero() && e.Count == 0; {
	case !usesSeries:
		if first, _ := span(e); e.FirstTimestamp.IsZero() && e.EventTime.IsZero() {
			counted.FirstTimestamp = metav1.NewTime(first) // or it would seem to begin at last
		}
		counted.Count, counted.LastTimestamp = saturated(count), metav1.NewTime(last)
	case count > 1:
		counted.Series = &corev1.EventSeries{Count: saturated(count), LastObservedTime: metav1.NewMicroTime(last)}
	default:
		counted.Series, counted.Count = nil, min(e.Count, 1)
	}
	return &counted
}
