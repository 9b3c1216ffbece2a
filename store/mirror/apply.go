package mirror

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/txsize"
	"github.com/logbook/logbook/store/internal/base/errs"
)

// batchChanges is the most changes in one transaction.
const batchChanges = 500

func (f *follower[T]) newJob() txsize.Job[change] {
	return txsize.Job[change]{
		Max:         batchChanges,
		IsItemError: func(err error) bool { return isRefusal(err) || isBlocked(err) },
		Commit: func(ctx context.Context, batch []change) (int, error) {
			batch = untilRepeatedName(batch)
			return len(batch), f.commit(ctx, batch)
		},
	}
}

// apply stores changes in order, in as few transactions as the store takes. A
// change that it refuses for good is skipped, as it must not stop the source for
// ever. One that is blocked goes to onBlocked, which returns nil to go on without it.
func (f *follower[T]) apply(ctx context.Context, changes []change, onBlocked func(context.Context, change, error) error) error {
	f.job.Skip = func(ctx context.Context, c change, cause error) error {
		if isRefusal(cause) {
			return f.skip(ctx, c, cause)
		}
		return onBlocked(ctx, c, cause)
	}
	_, err := f.job.Run(ctx, changes)
	return err
}

// untilRepeatedName cuts changes before the first name that comes again, as a transaction writes an object once.
func untilRepeatedName(changes []change) []change {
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

func (f *follower[T]) skip(ctx context.Context, c change, cause error) error {
	f.incomplete = true
	if err := f.commit(ctx, []change{{action: advance, after: c.after}}); err != nil {
		return err
	}
	f.update(func(s *Status) { s.Skipped++ })
	f.reporter.Error("a change could not be mirrored, and was skipped", cause, "namespace", c.ref.Namespace, "name", c.ref.Name)
	return nil
}

// commit stores changes, and the position after them, in one transaction.
func (f *follower[T]) commit(ctx context.Context, changes []change) error {
	m, next := f.mirror, f.positionAfter(changes)
	err := m.move(ctx, f.source.Name, f.at, next, func(tx *store.Tx, w writer[T]) error {
		for _, c := range changes {
			switch err := f.stage(tx, w, c); {
			case errors.Is(err, errReplaced):
				return failure{err, listNow}
			case err != nil: // such as a codec or a transformer that fails on this object
				return failure{err, listIfLasting}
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

// positionAfter keeps the stamp if a watch has only repeated itself. That saves a
// write, and a mirror on standby does not take over just by looking.
func (f *follower[T]) positionAfter(changes []change) position {
	next := position{stamp: f.at.stamp, mode: f.mirror.mode, filter: f.source.filter(), cursor: changes[len(changes)-1].after, incomplete: f.incomplete}
	if next != f.at || !next.canResume() || slices.ContainsFunc(changes, func(c change) bool { return c.action == put }) {
		next.stamp = rand.Text()
	}
	return next
}

func (f *follower[T]) stage(tx *store.Tx, w writer[T], c change) (err error) {
	defer errs.Recover(&err, "the resource's codec or type")
	switch c.action {
	case put:
		obj, err := f.mirror.copyOf(f.source.Name, c.object)
		if err != nil {
			return err
		}
		return w.put(c.ref, obj)
	case remove:
		return w.remove(c.ref)
	case drop:
		_, err = f.mirror.collection.In(tx).Delete(c.ref.Namespace, archivedName(f.source.Name, c.ref.Name, string(c.ref.uid)), nil)
	}
	return err
}
