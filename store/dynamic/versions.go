package dynamic

import (
	"context"
	"iter"

	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
)

// keptVersions yields each version in scope once, up to the revision at: first
// those at the floor, which have no Prev, and then each later change.
func keptVersions(ctx context.Context, records objects.Records, r Resource, scope mvcc.Scope, at int64) iter.Seq2[mvcc.Change, error] {
	return endingInError(func(yield func(mvcc.Change) bool) error {
		resource, err := records.Resource(ctx, r.KeyPrefix)
		if err != nil {
			return err
		}
		floor := min(records.State().Floor, at)
		for stored, err := range records.Scan(ctx, scope, "", floor, 0) {
			if err != nil || !yield(mvcc.Change{Record: stored}) {
				return err
			}
		}
		for change, err := range resource.Changes(ctx, scope, floor, at) {
			if err != nil || !yield(change) {
				return err
			}
		}
		return nil
	})
}
