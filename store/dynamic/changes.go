package dynamic

import (
	"context"
	"iter"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/source"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// Change is one thing that happened to one object.
type Change = store.Change[*unstructured.Unstructured]

// Changes yields, in order and across resources, what happened after the version
// since and up to q.At. An empty since means all the history that is kept. A change
// is picked if the selectors match the object before it or after it. An error is
// the last thing yielded.
func Changes(ctx context.Context, db *store.DB, q Query, since string) iter.Seq2[Change, error] {
	return ViewOf(db).Changes(ctx, q, since)
}

// Changes is the function [Changes].
func (v View) Changes(ctx context.Context, q Query, since string) iter.Seq2[Change, error] {
	return endingInError(func(yield func(Change) bool) error {
		s, err := q.prepare(ctx, v)
		if err != nil {
			return err
		}
		after, err := s.revision(since, s.state.Floor)
		if err != nil {
			return err
		}
		return s.changes(ctx, after, yield)
	})
}

// History yields every version that is kept of one object, oldest first, with its
// deletions. If older ones have been compacted, the first is MODIFIED and has no
// Previous. It is a 404 if none is kept. An error is the last thing yielded.
func History(ctx context.Context, db *store.DB, resource, namespace, name string) iter.Seq2[Change, error] {
	return ViewOf(db).History(ctx, resource, namespace, name)
}

// History is the function [History].
func (v View) History(ctx context.Context, resource, namespace, name string) iter.Seq2[Change, error] {
	return endingInError(func(yield func(Change) bool) error {
		s, err := Query{Resources: []string{resource}, Namespace: namespace, Name: name}.prepare(ctx, v)
		if err != nil {
			return err
		}
		p, floor, found := s.parts[0], s.state.Floor, false
		if !p.scope.Single {
			return badRequest("a history needs a name, and a namespace unless the resource is cluster-scoped")
		}
		for oldest, err := range s.source.Scan(ctx, p.scope, "", floor) {
			if err != nil {
				return err
			}
			change, err := decodeChange(mvcc.Change{Record: oldest})
			found = true
			if err != nil || !yield(change) {
				return err
			}
		}
		err = s.changes(ctx, floor, func(change Change) bool {
			found = true
			return yield(change)
		})
		if err == nil && !found {
			return apierrors.NewNotFound(p.groupResource(), name)
		}
		return err
	})
}

func (s *search) changes(ctx context.Context, after int64, yield func(Change) bool) error {
	for stored, err := range s.merge(ctx, s.parts, source.Span{After: after, Through: s.at}) {
		if err != nil {
			return err
		}
		change, err := decodeChange(stored.Change)
		if err != nil || s.touches(stored.part, change) && !yield(change) {
			return err
		}
	}
	return nil
}

// touches reports whether the selectors match the object before the change or after it.
func (s *search) touches(p part, change Change) bool {
	return s.selects(p, change.Object) || change.Previous != nil && s.selects(p, change.Previous)
}

func decodeChange(stored mvcc.Change) (change Change, err error) {
	change = Change{Type: watch.Added, Time: time.UnixMicro(stored.Time)}
	if stored.PrevRev != 0 {
		change.Type = watch.Modified
	}
	if stored.Prev != nil {
		if change.Previous, err = objectIn(stored.Prev); err != nil {
			return change, err
		}
	}
	if stored.Deleted {
		change.Type, change.Object = watch.Deleted, change.Previous.DeepCopy()
		change.Object.SetResourceVersion(rv.FromRevision(stored.Rev).String())
		return change, nil
	}
	change.Object, err = objectIn(stored.Record)
	return change, err
}
