package mirror

import (
	"context"
	"crypto/rand"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/txsize"
)

// batchChanges is the most changes in one transaction.
const batchChanges = 500

// apply stores changes in order, in as few transactions as the store takes. A
// refused transaction is halved until it passes or one change is to blame, and
// that one is skipped, as it must not stop the source for ever.
func (f *follower[T]) apply(ctx context.Context, changes []change) error {
	_, err := f.job.Run(ctx, changes)
	return err
}

func (f *follower[T]) newJob() txsize.Job[change] {
	return txsize.Job[change]{Max: batchChanges, IsItemError: isRefusal, Skip: f.skip, Commit: func(ctx context.Context, batch []change) (int, error) {
		batch = distinct(batch)
		return len(batch), f.commit(ctx, batch)
	}}
}

// distinct cuts changes before the first name that comes again, as a transaction writes an object once.
func distinct(changes []change) []change {
	seen := make(map[types.NamespacedName]bool, len(changes))
	for i, c := range changes {
		if c.action == advance {
			continue
		}
		if seen[c.ref.NamespacedName] {
			return changes[:i]
		}
		seen[c.ref.NamespacedName] = true
	}
	return changes
}

// isRefusal reports whether the same write would always fail.
func isRefusal(err error) bool {
	return apierrors.IsRequestEntityTooLargeError(err) || apierrors.IsBadRequest(err) || apierrors.IsInvalid(err)
}

func (f *follower[T]) skip(ctx context.Context, c change, cause error) error {
	if err := f.commit(ctx, []change{{resume: c.resume}}); err != nil {
		return err
	}
	f.update(func(s *Status) { s.Skipped++ })
	f.reporter.Error("a change could not be mirrored, and was skipped", cause, "namespace", c.ref.Namespace, "name", c.ref.Name)
	return nil
}

// commit stores changes, and the position after them, in one transaction.
func (f *follower[T]) commit(ctx context.Context, changes []change) error {
	m := f.mirror
	next := position{stamp: rand.Text(), mode: m.mode, filter: f.source.filter(), version: changes[len(changes)-1].resume}
	err := m.move(ctx, f.source.Name, f.at, next, func(_ *store.Tx, w writer[T]) error {
		for _, c := range changes {
			if err := f.stage(w, c); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	now := m.tasks.Now()
	f.at = next
	f.update(func(s *Status) { s.Advanced = now })
	return nil
}

func (f *follower[T]) stage(w writer[T], c change) error {
	switch c.action {
	case put:
		obj, err := f.mirror.copyOf(f.source.Name, c.object)
		if err != nil {
			return err
		}
		return w.put(c.ref, obj)
	case remove:
		return w.remove(c.ref)
	}
	return nil
}
