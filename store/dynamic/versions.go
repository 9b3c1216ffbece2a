package dynamic

import (
	"context"
	"iter"

	"github.com/logbook/logbook/store/internal/addon/source"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// keptVersions yields each version in scope once, up to d's head: first
// those at the floor, which have no Prev, and then each later change.
func (d *database) keptVersions(ctx context.Context, r Resource, scope mvcc.Scope) iter.Seq2[mvcc.Change, error] {
	return endingInError(func(yield func(mvcc.Change) bool) error {
		now, err := d.source.State(ctx) // the floor may have risen
		if err != nil {
			return err
		}
		floor := min(now.Floor, d.state.Head)
		for stored, err := range d.source.Scan(ctx, scope, "", floor) {
			if err != nil || !yield(mvcc.Change{Record: stored}) {
				return err
			}
		}
		for change, err := range d.source.Changes(ctx, source.Span{Resource: r.KeyPrefix, Scope: scope, After: floor, Through: d.state.Head}) {
			if err != nil || !yield(change) {
				return err
			}
		}
		return nil
	})
}
