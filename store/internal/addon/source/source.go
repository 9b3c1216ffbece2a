// Package source is all that package dynamic reads of a database, as bytes. The
// database may be in this process, or behind the socket of package admin: names,
// selectors and decoding are above this seam, so both give the same answers.
package source

import (
	"context"
	"iter"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// Source pins no history, so a reader that is overtaken by compaction gets a 410.
type Source interface {
	// State returns a head that has every write that returned before the call.
	State(context.Context) (record.State, error)
	Stats(context.Context) (store.Stats, error)
	// Catalogue returns the description of every resource, by key prefix.
	Catalogue(context.Context) (map[string]catalogue.Description, error)
	// Measure counts the live objects whose keys begin with within, by the key prefix
	// of their resource. Those of no resource are under "".
	Measure(ctx context.Context, within string) (map[string]Contents, error)

	// Scan yields, in key order, the records in scope at rev whose keys are not below start.
	Scan(ctx context.Context, scope mvcc.Scope, start string, rev int64) iter.Seq2[*record.Record, error]
	// Changes yields those of the span, in order.
	Changes(context.Context, Span) iter.Seq2[mvcc.Change, error]
	// ChangedAfter returns the key prefixes of the resources that may have changed after rev.
	ChangedAfter(ctx context.Context, rev int64) ([]string, error)
}

// Span is the changes in a scope with revisions in (After, Through].
type Span struct {
	Resource       string // its key prefix
	Scope          mvcc.Scope
	After, Through int64
	// Recent reads from the resource's ring, as a watch does. The ring may still
	// have changes that compaction has freed.
	Recent bool
}
