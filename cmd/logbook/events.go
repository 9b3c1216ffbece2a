package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

type timeline struct {
	*console
	namespaces   namespaces
	about        string
	types        []string
	labels       string
	since, until timeFlag
	limit        uint
	format       format
}

func eventsCommand(c *console) *cobra.Command {
	t := &timeline{console: c}
	cmd := &cobra.Command{
		Use:   "events DIR",
		Short: "Show Kubernetes Events in the order they last occurred",
		Example: `  logbook events ./data -A
  logbook events ./data -n prod --for pod/web-0
  logbook events ./data -A --types Warning --since 2h --limit 20`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			query, wanted, err := t.parse()
			if err != nil {
				return err
			}
			return c.read(args[0], func(db *store.DB) error { return t.show(cmd.Context(), db, query, wanted) })
		},
	}
	t.namespaces.addFlags(cmd, metav1.NamespaceDefault)
	t.format.addFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&t.about, "for", "", "only Events about this `kind/name`")
	flags.StringSliceVar(&t.types, "types", nil, "only these types, such as Warning")
	flags.StringVarP(&t.labels, "selector", "l", "", "a selector of the Events' own labels")
	flags.Var(&t.since, "since", "only those that occurred at or after this, such as 2h or 2026-03-02T09:00:00Z")
	flags.Var(&t.until, "until", "only those that occurred at or before this")
	flags.UintVar(&t.limit, "limit", 0, "only so many of the latest")
	return cmd
}

// parse returns what series can pick by, and a filter for the rest.
func (t *timeline) parse() (q series.Query, wanted func(*corev1.Event) bool, err error) {
	kind, name, _ := strings.Cut(t.about, "/")
	if t.about != "" && (kind == "" || name == "") {
		return q, nil, usagef("--for is %q, and must be like pod/web-0", t.about)
	}
	if !t.until.IsZero() && t.until.Before(t.since.Time) {
		return q, nil, usagef("--until is before --since")
	}
	selector, err := labels.Parse(t.labels)
	if err != nil {
		return q, nil, usagef("invalid label selector %q: %w", t.labels, err)
	}
	q = series.Query{Namespace: t.namespaces.chosen(), About: corev1.ObjectReference{Name: name}, Since: t.since.Time, Until: t.until.Time}
	return q, func(e *corev1.Event) bool {
		return selector.Matches(labels.Set(e.Labels)) && (kind == "" || isOfKind(e.InvolvedObject, kind)) &&
			(len(t.types) == 0 || slices.ContainsFunc(t.types, func(name string) bool { return strings.EqualFold(name, e.Type) }))
	}, nil
}

func isOfKind(subject corev1.ObjectReference, kind string) bool {
	name, group, qualified := strings.Cut(strings.ToLower(kind), ".")
	is := subject.GroupVersionKind().GroupKind()
	return slices.Contains(dynamic.NamesOf(is), name) && (!qualified || group == is.Group)
}

func (t *timeline) show(ctx context.Context, db *store.DB, q series.Query, wanted func(*corev1.Event) bool) error {
	progress := t.startProgress("Reading")
	events, err := readTimeline(ctx, db, q)
	progress.stop()
	if err != nil {
		return err
	}
	events = slices.DeleteFunc(events, func(e *corev1.Event) bool { return !wanted(e) })
	if t.limit > 0 && uint(len(events)) > t.limit {
		events = events[uint(len(events))-t.limit:]
	}
	if t.format != asText {
		return printList(t.console, t.format, withoutErrors(events))
	}
	if len(events) == 0 {
		t.noteNone("Events", q.Namespace)
	}
	t.printTable(events, q.Namespace == metav1.NamespaceAll)
	return nil
}

func readTimeline(ctx context.Context, db *store.DB, q series.Query) ([]*corev1.Event, error) {
	r, err := findEvents(ctx, db)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	events, err := series.New(db, series.Config{KeyPrefix: r.KeyPrefix})
	if err != nil {
		return nil, err
	}
	return events.Timeline(ctx, q)
}

// findEvents returns the resource that package series can open.
func findEvents(ctx context.Context, db *store.DB) (dynamic.Resource, error) {
	switch r, err := dynamic.Find(ctx, db, "events"); {
	case err != nil:
		return r, err
	case r.Encrypted:
		return r, errors.New("the Events are encrypted, so only the apiserver that has their keys can read them")
	case r.Group != "":
		return r, fmt.Errorf(`the database has no core/v1 Events; "logbook get" shows its %v`, r)
	default:
		return r, nil
	}
}

func (t *timeline) printTable(events []*corev1.Event, showNamespace bool) {
	showSource := slices.ContainsFunc(events, func(e *corev1.Event) bool { return e.Labels[mirror.SourceLabel] != "" })
	shown := func(seen, source, namespace string, rest ...string) []string {
		cells := []string{seen}
		if showSource {
			cells = append(cells, source)
		}
		if showNamespace {
			cells = append(cells, namespace)
		}
		return append(cells, rest...)
	}
	var rows [][]string
	for _, e := range events {
		subject := cmp.Or(e.InvolvedObject.Kind, "<unknown>") + "/" + e.InvolvedObject.Name
		rows = append(rows, shown(timeText(series.LastSeen(e)), e.Labels[mirror.SourceLabel], e.Namespace,
			e.Type, e.Reason, subject, fmt.Sprint(series.Count(e)), strings.TrimSpace(e.Message)))
	}
	t.table(shown("LAST SEEN", "SOURCE", "NAMESPACE", "TYPE", "REASON", "OBJECT", "COUNT", "MESSAGE"), rows)
}
