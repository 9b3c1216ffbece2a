package dynamic

import (
	"context"
	"errors"
	"iter"

	corev1 "k8s.io/api/core/v1"
)

// FollowEvents yields each Event that q picks as it is created or changed, after the
// version since. It ends as [View.Follow] does, and ignores q.Limit and q.At.
func (v View) FollowEvents(ctx context.Context, q EventQuery, since string) iter.Seq2[*corev1.Event, error] {
	q.At = ""
	return endingInError(func(yield func(*corev1.Event) bool) error {
		f := eventFollower{view: v, query: q}
		for change, err := range follow(ctx, since, func() (*database, []part, error) { return f.prepare(ctx) }) {
			if err != nil {
				return err
			}
			e, err := f.eventIn(change)
			if err != nil || e != nil && f.search.picks(e) && !yield(e) {
				return err
			}
		}
		return nil
	})
}

type eventFollower struct {
	view   View
	query  EventQuery
	search *eventSearch
	decode eventDecodeFunc
}

// prepare returns the Events, and for Owned also the resources that tell of owners.
func (f *eventFollower) prepare(ctx context.Context) (_ *database, parts []part, err error) {
	f.search, err = f.query.prepare(ctx, f.view)
	if err != nil {
		return nil, nil, err
	}
	var resources []Resource
	if f.query.Owned {
		resources = f.search.subjectResources()
	}
	if f.search.stored.KeyPrefix != "" {
		resources = append(resources, f.search.stored)
		f.decode, err = eventDecoder(f.search.stored)
		if err != nil {
			return nil, nil, err
		}
	}
	for _, r := range resources {
		scope, err := Query{Namespace: f.query.Namespace}.scope(r)
		if err != nil {
			return nil, nil, err
		}
		parts = append(parts, part{Resource: r, scope: scope})
	}
	return f.search.db, parts, nil
}

// eventIn learns what a change tells of owners. It returns nil unless the change stores an Event.
func (f *eventFollower) eventIn(change partChange) (*corev1.Event, error) {
	if change.Deleted {
		return nil, nil
	}
	if change.part.isEvents() {
		e, err := f.decode(change.Record)
		if err == nil && f.query.Owned {
			f.search.owners.addEvent(e)
		}
		return e, err
	}
	obj, err := objectIn(change.Record)
	if errors.Is(err, errOpaque) {
		return nil, nil
	}
	if err == nil {
		f.search.owners.addObject(obj)
	}
	return nil, err
}
