package dynamic

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// Change is one thing that happened to one object.
type Change = store.Change[*unstructured.Unstructured]

// Changes yields, in order and across resources, what happened after the version
// since and up to q.At. An empty since means all the history that is kept. A change
// is picked if the selectors match the object before it or after it. An error is
// the last thing yielded.
func Changes(ctx context.Context, db *store.DB, q Query, since string) iter.Seq2[Change, error] {
	return endingInError(func(yield func(Change) bool) error {
		s, err := q.prepare(ctx, db)
		if err != nil {
			return err
		}
		after, err := s.revision(since, s.records.State().Floor)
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
	return endingInError(func(yield func(Change) bool) error {
		s, err := Query{Resources: []string{resource}, Namespace: namespace, Name: name}.prepare(ctx, db)
		if err != nil {
			return err
		}
		p, floor, found := s.parts[0], s.records.State().Floor, false
		if !p.scope.Single {
			return badRequest("a history needs a name, and a namespace unless the resource is cluster-scoped")
		}
		for oldest, err := range s.records.GetAt(ctx, floor, p.scope.Key) {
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

// changeCursor reads the changes of one resource.
type changeCursor struct {
	part part
	next mvcc.Change
	pull func() (mvcc.Change, error, bool)
}

// advance reads the next change. At the end, next.Record is nil.
func (c *changeCursor) advance() (err error) {
	c.next, err, _ = c.pull()
	return err
}

// changes merges the changes of all the resources, by revision.
func (s *search) changes(ctx context.Context, after int64, yield func(Change) bool) error {
	var cursors []*changeCursor
	for _, p := range s.parts {
		resource, err := s.records.Resource(ctx, p.KeyPrefix)
		if err != nil {
			return err
		}
		pull, stop := iter.Pull2(resource.Changes(ctx, p.scope, after, s.at))
		defer stop()
		cursor := &changeCursor{part: p, pull: pull}
		if err := cursor.advance(); err != nil {
			return err
		}
		cursors = append(cursors, cursor)
	}
	for {
		cursors = slices.DeleteFunc(cursors, func(c *changeCursor) bool { return c.next.Record == nil })
		if len(cursors) == 0 {
			return nil
		}
		earliest := slices.MinFunc(cursors, func(a, b *changeCursor) int { return cmp.Compare(a.next.Rev, b.next.Rev) })
		change, err := decodeChange(earliest.next)
		if err != nil {
			return err
		}
		picked := s.selects(earliest.part, change.Object) || change.Previous != nil && s.selects(earliest.part, change.Previous)
		if picked && !yield(change) {
			return nil
		}
		if err := earliest.advance(); err != nil {
			return err
		}
	}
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
