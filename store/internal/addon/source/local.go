package source

import (
	"context"
	"iter"
	"runtime"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// local is a DB of this process.
type local struct {
	db      *store.DB
	inside  *objects.Store
	records objects.Records
}

// Local returns db as a source.
func Local(db *store.DB) (Source, error) {
	inside, err := objects.Unbox(db)
	if err != nil {
		return nil, err
	}
	return local{db, inside, inside.Records()}, nil
}

func (l local) State(ctx context.Context) (record.State, error) {
	l.records.NotePoll()
	err := l.records.CatchUp(ctx)
	return l.records.State(), err
}

func (l local) Stats(ctx context.Context) (store.Stats, error) {
	err := l.records.CatchUp(ctx)
	return l.db.Stats(), err
}

func (l local) Catalogue(context.Context) (map[string]catalogue.Description, error) {
	return l.inside.Catalogue()
}

func (l local) Scan(ctx context.Context, scope mvcc.Scope, start string, rev int64) iter.Seq2[*record.Record, error] {
	return l.records.Scan(ctx, scope, start, rev, 0)
}

func (l local) Changes(ctx context.Context, span Span) iter.Seq2[mvcc.Change, error] {
	return func(yield func(mvcc.Change, error) bool) {
		switch resource, err := l.records.Resource(ctx, span.Resource); {
		case err != nil:
			yield(mvcc.Change{}, err)
		case !span.Recent:
			resource.Changes(ctx, span.Scope, span.After, span.Through)(yield)
		default:
			if err := l.recentChanges(ctx, resource, span, yield); err != nil {
				yield(mvcc.Change{}, err)
			}
		}
	}
}

func (l local) recentChanges(ctx context.Context, resource *mvcc.Resource, span Span, yield func(mvcc.Change, error) bool) error {
	feed := resource.Follow(span.Scope, span.After)
	defer feed.Close()
	for end := min(span.Through, l.records.State().Head); ; runtime.Gosched() {
		if err := l.inside.Tasks().CheckOpen(ctx); err != nil {
			return err
		}
		changes, err := feed.Read(ctx)
		if err != nil {
			return err
		}
		for _, change := range changes {
			if change.Rev > end || !yield(change, nil) {
				return nil
			}
		}
		// The end is committed, so it is on the ring or about to be: there is nothing to wait for.
		if feed.Progress() >= end {
			return nil
		}
	}
}

func (l local) ChangedAfter(ctx context.Context, rev int64) (prefixes []string, _ error) {
	described, err := l.inside.Catalogue()
	if err != nil {
		return nil, err
	}
	for prefix := range described {
		resource, err := l.records.Resource(ctx, prefix)
		if err != nil {
			return nil, err
		}
		if resource.LastRev() > rev {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes, nil
}
