// Package model checks a store, on any log, against a plain model of one.
package model

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// model is the simplest form of a store: the list of all changes.
type model struct {
	changes []modelChange // changes[i] has revision i+2
	floor   int
}

type modelChange struct {
	key           string
	before, after *corev1.Event // nil if absent
}

func (m *model) head() int {
	return len(m.changes) + 1
}

func (m *model) at(rev int) map[string]*corev1.Event {
	state := map[string]*corev1.Event{}
	for _, c := range m.changes[:rev-1] {
		state[c.key] = c.after
		if c.after == nil {
			delete(state, c.key)
		}
	}
	return state
}

func (m *model) current(key string) *corev1.Event {
	return m.at(m.head())[key]
}

// write records a change, unless nothing changes, and returns what the store should return.
func (m *model) write(key string, after *corev1.Event) *corev1.Event {
	before := m.current(key)
	if before != nil && after != nil && content(before) == content(after) {
		return before
	}
	return m.change(key, after)
}

// change is write for an object that differs in more than its content.
func (m *model) change(key string, after *corev1.Event) *corev1.Event {
	before := m.current(key)
	if after != nil {
		after = withVersion(after, m.head()+1)
	}
	m.changes = append(m.changes, modelChange{key, before, after})
	if after == nil {
		return withVersion(before, m.head())
	}
	return after
}

func withVersion(e *corev1.Event, rev int) *corev1.Event {
	e = e.DeepCopy()
	e.ResourceVersion = strconv.Itoa(rev)
	return e
}

// filter is a namespace and selectors.
type filter struct {
	namespace, labels, fields string
}

func (f filter) options() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: f.labels, FieldSelector: f.fields}
}

func (f filter) accepts(e *corev1.Event) bool {
	byLabel, _ := labels.Parse(f.labels)
	if e == nil || f.namespace != "" && f.namespace != e.Namespace || !byLabel.Matches(labels.Set(e.Labels)) {
		return false
	}
	values := map[string][]string{
		"metadata.name": {e.Name}, "metadata.namespace": {e.Namespace}, "reason": {e.Reason}, "type": {e.Type},
		labelValuesField: {e.Labels["app"], e.Labels["tier"]},
	}
	for _, r := range fields.ParseSelectorOrDie(f.fields).Requirements() {
		if slices.Contains(values[r.Field], r.Value) == (r.Operator == selection.NotEquals) {
			return false
		}
	}
	return true
}

// selectFrom returns the first objects that f accepts, or with a limit of 0 all of them.
func (f filter) selectFrom(state map[string]*corev1.Event, limit int64) (items []*corev1.Event) {
	for _, key := range slices.Sorted(maps.Keys(state)) {
		if f.accepts(state[key]) && (limit == 0 || int64(len(items)) < limit) {
			items = append(items, state[key])
		}
	}
	return items
}

func (m *model) list(f filter, rev int) []string {
	return describeObjects(f.selectFrom(m.at(rev), 0))
}

// events returns what a watcher is sent for the changes after rev.
func (m *model) events(f filter, rev int) (events []string) {
	for i, c := range m.changes[rev-1:] {
		switch was, is := f.accepts(c.before), f.accepts(c.after); {
		case was && is:
			events = append(events, "MODIFIED "+describeObject(c.after))
		case is:
			events = append(events, "ADDED "+describeObject(c.after))
		case was:
			events = append(events, "DELETED "+describeObject(withVersion(c.before, rev+1+i)))
		}
	}
	return events
}

func content(e *corev1.Event) string {
	return strings.Join([]string{e.Reason, e.Type, e.Labels["app"], e.Labels["tier"]}, ",")
}

func keyOf(e *corev1.Event) string {
	return e.Namespace + "/" + e.Name
}

func describeObjects(events []*corev1.Event) (described []string) {
	for _, e := range events {
		described = append(described, describeObject(e))
	}
	return described
}

func describeObject(e *corev1.Event) string {
	if e == nil {
		return "none"
	}
	return fmt.Sprintf("%s@%s{%s}", keyOf(e), e.ResourceVersion, content(e))
}
