package dynamic

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/logbook/logbook/store/series"
)

// EventSummary is the Events of one type and reason about one object.
type EventSummary struct {
	// Source is the cluster that they were mirrored from, if any.
	Source string `json:"source,omitempty"`
	// Namespace is that of the Events.
	Namespace string `json:"namespace"`
	// Subject has no resourceVersion and no fieldPath.
	Subject corev1.ObjectReference `json:"subject"`
	Type    string                 `json:"type"`
	Reason  string                 `json:"reason"`

	// Count is the number of occurrences.
	Count     int64     `json:"count"`
	FirstSeen time.Time `json:"firstSeen"`
	LastSeen  time.Time `json:"lastSeen"`
	// Notes is the number of distinct notes, and LastNote the note at LastSeen.
	Notes    int    `json:"notes"`
	LastNote string `json:"lastNote"`
}

// Summarize groups Events by subject, type and reason. The most frequent come
// first, and of those the latest. Objects that have had one name are kept apart.
func Summarize(events []*corev1.Event) []EventSummary {
	type groupKey struct {
		subject
		eventNamespace, eventType, reason string
	}
	type noteKey struct {
		group int
		note  string
	}
	var summaries []EventSummary
	groups, notes := map[groupKey]int{}, map[noteKey]bool{}
	for _, e := range events {
		if e == nil {
			continue
		}
		key := groupKey{subjectOfEvent(e), e.Namespace, e.Type, e.Reason}
		i, known := groups[key]
		if !known {
			i = len(summaries)
			groups[key], summaries = i, append(summaries, emptySummary(e))
		}
		summaries[i].add(e)
		if note := (noteKey{i, e.Message}); !notes[note] {
			notes[note] = true
			summaries[i].Notes++
		}
	}
	slices.SortStableFunc(summaries, func(a, b EventSummary) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), b.LastSeen.Compare(a.LastSeen))
	})
	return summaries
}

func emptySummary(e *corev1.Event) EventSummary {
	about := e.InvolvedObject
	about.ResourceVersion, about.FieldPath = "", ""
	return EventSummary{
		Source: subjectOfEvent(e).source, Namespace: e.Namespace, Subject: about, Type: e.Type, Reason: e.Reason,
		FirstSeen: series.FirstSeen(e).UTC(),
	}
}

func (s *EventSummary) add(e *corev1.Event) {
	s.Count += int64(series.Count(e))
	if first := series.FirstSeen(e); first.Before(s.FirstSeen) {
		s.FirstSeen = first.UTC()
	}
	if last := series.LastSeen(e); !last.Before(s.LastSeen) {
		s.LastSeen, s.LastNote = last.UTC(), e.Message
	}
}
