package main

import (
	"context"
	"math"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store/dynamic"
)

type eventsOptions struct {
	*console
	input        input
	namespaces   namespaces
	about        string
	owned        bool
	types        []string
	labels       string
	since, until timeFlag
	limit        uint
	summary      bool
	format       format
}

func eventsCommand(c *console) *cobra.Command {
	o := &eventsOptions{console: c}
	cmd := &cobra.Command{
		Use:   "events DIR",
		Short: "Show Kubernetes Events in the order they last occurred",
		Long: `Show Kubernetes Events in the order they last occurred.

-o wide adds the first time, the object's UID and the reporter. -o html prints a
web page with a lane for each object, which has its changes too and needs no network.`,
		Example: `  logbook events ./data -A
  logbook events ./data -A --types Warning -w
  logbook events ./data -n prod --for pod/web-0 -o wide
  logbook events ./data -A --types Warning --since 2h --summary --limit 20
  logbook events ./data -n prod --for deploy/web --owned --since 12h -o html > web.html`,
		Args: o.input.arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.check(); err != nil {
				return err
			}
			err := c.view(cmd.Context(), &o.input, args, func(v dynamic.View) error { return o.show(cmd.Context(), v) })
			if apierrors.IsBadRequest(err) {
				return usageError{err}
			}
			return err
		},
	}
	o.input.addFlags(cmd)
	o.input.addWatchFlag(cmd)
	o.namespaces.addFlags(cmd, metav1.NamespaceDefault)
	o.format.addFlag(cmd, asWide, asHTML)
	flags := cmd.Flags()
	flags.StringVar(&o.about, "for", "", "only Events about this `kind/name`")
	flags.BoolVar(&o.owned, "owned", false, "with --for, also those about what it owns or once owned")
	flags.StringSliceVar(&o.types, "types", nil, "only these types, such as Warning")
	flags.StringVarP(&o.labels, "selector", "l", "", "a selector of the Events' own labels")
	flags.Var(&o.since, "since", "only those that occurred at or after this, such as 2h or 2026-03-02T09:00:00Z")
	flags.Var(&o.until, "until", "only those that occurred at or before this")
	flags.UintVar(&o.limit, "limit", 0, "only so many of the latest, or with --summary of the most frequent")
	flags.BoolVar(&o.summary, "summary", false, "one row for each object and reason, the most frequent first")
	return cmd
}

func (o *eventsOptions) check() error {
	switch kind, name, _ := strings.Cut(o.about, "/"); {
	case o.about != "" && (kind == "" || name == ""):
		return usagef("--for is %q, and must be like pod/web-0", o.about)
	case o.owned && o.about == "":
		return usagef("--owned needs the owner, as in --for deploy/web")
	case !o.until.IsZero() && o.until.Before(o.since.Time):
		return usagef("--until is before --since")
	case o.summary && o.format == asHTML:
		return usagef("--summary does not go with -o html")
	case o.input.watch && (o.summary || o.format == asHTML || !o.until.IsZero()):
		return usagef("-w does not go with --summary, --until or -o html")
	}
	return nil
}

func (o *eventsOptions) query() dynamic.EventQuery {
	return dynamic.EventQuery{
		Namespace: o.namespaces.chosen(), For: o.about, Owned: o.owned, Types: o.types, LabelSelector: o.labels,
		Since: o.since.Time, Until: o.until.Time, Limit: int(min(o.limit, math.MaxInt)),
	}
}

func (o *eventsOptions) show(ctx context.Context, v dynamic.View) error {
	switch {
	case o.format == asHTML:
		return o.during("Reading", func() error { return v.WriteEventsHTML(ctx, o.out, o.query()) })
	case o.summary:
		return o.showSummary(ctx, v)
	case o.input.watch:
		return o.watch(ctx, v)
	}
	events, err := o.readEvents(ctx, v, o.query())
	if err != nil {
		return err
	}
	return printRows(o, events, eventColumns)
}

func (o *eventsOptions) watch(ctx context.Context, v dynamic.View) (err error) {
	q := o.query()
	q.At, err = o.input.pinVersion(ctx, v, "")
	if err != nil {
		return err
	}
	events, err := o.readEvents(ctx, v, q)
	if err != nil {
		return err
	}
	show := func(e *corev1.Event) error { return o.printInStream(o.format, e) }
	if o.printsTable() {
		table := &columnTable[*corev1.Event]{options: o, columns: eventColumns}
		table.print(events...)
		show = func(e *corev1.Event) error {
			table.print(e)
			return nil
		}
	} else if err := forEach(withoutErrors(events), show); err != nil {
		return err
	}
	return follow(o.console, v.FollowEvents(ctx, q, q.At), show)
}

func (o *eventsOptions) showSummary(ctx context.Context, v dynamic.View) error {
	q := o.query()
	limit := q.Limit
	q.Limit = 0 // or the counts would leave out the older Events
	events, err := o.readEvents(ctx, v, q)
	if err != nil {
		return err
	}
	summaries := dynamic.Summarize(events)
	if limit > 0 {
		summaries = summaries[:min(limit, len(summaries))]
	}
	return printRows(o, summaries, summaryColumns)
}

func (o *eventsOptions) readEvents(ctx context.Context, v dynamic.View, q dynamic.EventQuery) ([]*corev1.Event, error) {
	defer o.startProgress("Reading").stop()
	return v.Events(ctx, q)
}
