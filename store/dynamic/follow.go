package dynamic

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store/internal/addon/source"
)

// pollInterval is how often a follower asks for the head. Asking leaves nothing
// in the database's process that a slow or dead follower could hold.
const pollInterval = 50 * time.Millisecond

// Follow is [View.Changes] with no end: it yields what happens after the version
// since, or if that is empty from now on, until ctx ends or the database closes. It
// takes in resources that are made meanwhile, and ignores q.At. A reader that falls
// behind both the recent changes in memory and the history gets a 410.
func (v View) Follow(ctx context.Context, q Query, since string) iter.Seq2[Change, error] {
	return v.followObjects(ctx, q, since, func(s *search, p part, change *Change) bool { return s.touches(p, *change) })
}

// Watch is [View.Follow] for a reader who keeps what [View.Objects] gave at since. As in
// Kubernetes, an object that comes to match the selectors is ADDED, and one that ceases to is DELETED.
func (v View) Watch(ctx context.Context, q Query, since string) iter.Seq2[Change, error] {
	return v.followObjects(ctx, q, since, func(s *search, p part, change *Change) bool {
		matched := change.Previous != nil && s.selects(p, change.Previous)
		matches := change.Type != watch.Deleted && s.selects(p, change.Object)
		switch {
		case matches && !matched:
			change.Type, change.Previous = watch.Added, nil
		case matched && !matches:
			version := change.Object.GetResourceVersion()
			change.Type, change.Object = watch.Deleted, change.Previous.DeepCopy()
			change.Object.SetResourceVersion(version)
		}
		return matched || matches
	})
}

func (v View) followObjects(ctx context.Context, q Query, since string, pick func(*search, part, *Change) bool) iter.Seq2[Change, error] {
	q.At = ""
	return endingInError(func(yield func(Change) bool) error {
		var s *search
		prepare := func() (_ *database, _ []part, err error) {
			s, err = q.prepare(ctx, v)
			if err != nil {
				return nil, nil, err
			}
			return s.database, s.parts, nil
		}
		for stored, err := range follow(ctx, since, prepare) {
			if err != nil {
				return err
			}
			change, err := decodeChange(stored.Change)
			if err != nil || pick(s, stored.part, &change) && !yield(change) {
				return err
			}
		}
		return nil
	})
}

// follower is a reader's place among the changes of some parts.
type follower struct {
	*database
	parts []part
	// prepare finds the parts. It is called again whenever the catalogue has changed.
	prepare func() (*database, []part, error)
	after   int64
}

func follow(ctx context.Context, since string, prepare func() (*database, []part, error)) iter.Seq2[partChange, error] {
	return endingInError(func(yield func(partChange) bool) error {
		f, err := newFollower(since, prepare)
		if err != nil {
			return err
		}
		for {
			head, changed, err := f.awaitChanges(ctx)
			if err != nil {
				return err
			}
			for change, err := range f.merge(ctx, changed, source.Span{After: f.after, Through: head, Recent: true}) {
				if err != nil || !yield(change) {
					return err
				}
			}
			f.after = head
		}
	})
}

func newFollower(since string, prepare func() (*database, []part, error)) (f *follower, err error) {
	f = &follower{prepare: prepare}
	f.database, f.parts, err = prepare()
	if err != nil {
		return nil, err
	}
	f.after, err = f.revision(since, f.state.Head)
	return f, err
}

// awaitChanges returns a new head, and the parts that may have changed on the way to it.
func (f *follower) awaitChanges(ctx context.Context) (head int64, changed []part, _ error) {
	for head <= f.after {
		select {
		case <-ctx.Done():
			return 0, nil, ctx.Err()
		case <-time.After(pollInterval):
		}
		state, err := f.source.State(ctx)
		if err != nil {
			return 0, nil, err
		}
		head = state.Head
	}
	described, err := f.source.Catalogue(ctx)
	if err == nil && !maps.Equal(described, f.described) {
		f.database, f.parts, err = f.prepare()
	}
	if err != nil {
		return 0, nil, err
	}
	prefixes, err := f.source.ChangedAfter(ctx, f.after)
	return head, slices.DeleteFunc(slices.Clone(f.parts), func(p part) bool { return !slices.Contains(prefixes, p.KeyPrefix) }), err
}
