package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

// column is one column of a table whose rows are of type T.
type column[T any] struct {
	heading string
	shown   shownWhen
	cell    func(T) string
}

type shownWhen int

const (
	always shownWhen = iota
	whenWide
	whenAllNamespaces
	whenAnyIsSet
)

var eventColumns = []column[*corev1.Event]{
	{"LAST SEEN", always, func(e *corev1.Event) string { return timeText(series.LastSeen(e)) }},
	{"FIRST SEEN", whenWide, func(e *corev1.Event) string { return timeText(series.FirstSeen(e)) }},
	{"SOURCE", whenAnyIsSet, func(e *corev1.Event) string { return e.Labels[mirror.SourceLabel] }},
	{"NAMESPACE", whenAllNamespaces, func(e *corev1.Event) string { return e.Namespace }},
	{"TYPE", always, func(e *corev1.Event) string { return e.Type }},
	{"REASON", always, func(e *corev1.Event) string { return e.Reason }},
	{"OBJECT", always, func(e *corev1.Event) string { return subjectText(e.InvolvedObject) }},
	{"UID", whenWide, func(e *corev1.Event) string { return orNone(string(e.InvolvedObject.UID)) }},
	{"REPORTER", whenWide, reporterText},
	{"COUNT", always, func(e *corev1.Event) string { return fmt.Sprint(series.Count(e)) }},
	{"MESSAGE", always, func(e *corev1.Event) string { return strings.TrimSpace(e.Message) }},
}

var summaryColumns = []column[dynamic.EventSummary]{
	{"COUNT", always, func(s dynamic.EventSummary) string { return fmt.Sprint(s.Count) }},
	{"FIRST SEEN", always, func(s dynamic.EventSummary) string { return timeText(s.FirstSeen) }},
	{"LAST SEEN", always, func(s dynamic.EventSummary) string { return timeText(s.LastSeen) }},
	{"SOURCE", whenAnyIsSet, func(s dynamic.EventSummary) string { return s.Source }},
	{"NAMESPACE", whenAllNamespaces, func(s dynamic.EventSummary) string { return s.Namespace }},
	{"TYPE", always, func(s dynamic.EventSummary) string { return s.Type }},
	{"REASON", always, func(s dynamic.EventSummary) string { return s.Reason }},
	{"OBJECT", always, func(s dynamic.EventSummary) string { return subjectText(s.Subject) }},
	{"UID", whenWide, func(s dynamic.EventSummary) string { return orNone(string(s.Subject.UID)) }},
	{"MESSAGES", always, func(s dynamic.EventSummary) string { return fmt.Sprint(s.Notes) }},
	{"LAST MESSAGE", always, func(s dynamic.EventSummary) string { return strings.TrimSpace(s.LastNote) }},
}

func subjectText(subject corev1.ObjectReference) string {
	return cmp.Or(subject.Kind, "<unknown>") + "/" + subject.Name
}

// reporterText is the component and its instance, from the fields of either API.
func reporterText(e *corev1.Event) string {
	component, instance := orNone(cmp.Or(e.Source.Component, e.ReportingController)), cmp.Or(e.Source.Host, e.ReportingInstance)
	if instance == "" {
		return component
	}
	return component + ", " + instance
}

func orNone(text string) string {
	return cmp.Or(text, "<none>")
}

// printRows prints items in the chosen format.
func printRows[T any](o *eventsOptions, items []T, columns []column[T]) error {
	if !o.printsTable() {
		return printList(o.console, o.format, withoutErrors(items))
	}
	(&columnTable[T]{options: o, columns: columns}).print(items...)
	return nil
}

func (o *eventsOptions) printsTable() bool {
	return o.format == asText || o.format == asWide
}

// columnTable chooses its columns by the first items that it prints.
type columnTable[T any] struct {
	options *eventsOptions
	columns []column[T]
	table   *table
}

func (t *columnTable[T]) print(items ...T) {
	if len(items) == 0 {
		t.options.noteNone("Events", t.options.namespaces.chosen())
		return
	}
	if t.table == nil {
		t.columns = slices.DeleteFunc(slices.Clone(t.columns), func(c column[T]) bool { return !c.isShown(t.options, items) })
		var heading []string
		for _, c := range t.columns {
			heading = append(heading, c.heading)
		}
		t.table = t.options.newTable(heading...)
	}
	rows := make([][]string, len(items))
	for i, item := range items {
		for _, c := range t.columns {
			rows[i] = append(rows[i], c.cell(item))
		}
	}
	t.table.print(rows...)
}

func (c column[T]) isShown(o *eventsOptions, items []T) bool {
	switch c.shown {
	case whenWide:
		return o.format == asWide
	case whenAllNamespaces:
		return o.namespaces.chosen() == metav1.NamespaceAll
	case whenAnyIsSet:
		return slices.ContainsFunc(items, func(item T) bool { return c.cell(item) != "" })
	default:
		return true
	}
}
