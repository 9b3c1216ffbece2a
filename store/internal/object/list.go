package object

import (
	"context"
	"iter"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/record"
)

// Selection picks objects.
type Selection struct {
	Scope engine.Scope
	// Match, if set, must accept an object. It must not alter it.
	Match func(runtime.Object) bool
	// Term, if set, holds for every object that Match accepts. It only saves work.
	Term *Term
}

// Term is a value of one of a handle's indexes.
type Term struct {
	Index int // in Layout.Indexes
	Value string
}

func (s Selection) matches(obj runtime.Object) bool {
	return s.Match == nil || s.Match(obj)
}

// Query asks for a list, or a page of one.
type Query struct {
	Selection
	// Rev is the oldest acceptable revision, or with Exact the only one.
	Rev   int64
	Exact bool
	Start string // the least key
	Limit int64  // no limit unless positive
}

// Page is the answer to a query.
type Page struct {
	// Items are shared: nobody may alter them.
	Items []runtime.Object
	Rev   int64
	// Next is the Start of the next page; empty if there is none.
	Next string
	// Remaining is set if there is a next page and no Match.
	Remaining *int64
}

// List answers q.
func (h *Handle) List(ctx context.Context, q Query) (Page, error) {
	snapshot, err := h.Resource.Snapshot(ctx, q.Scope, q.Rev, q.Exact)
	if err != nil {
		return Page{}, err
	}
	page := Page{Rev: snapshot.Rev, Items: make([]runtime.Object, 0, q.expectedItems(snapshot))}
	var lastKey string
	for r, err := range h.candidates(ctx, q, snapshot.Rev) {
		if err != nil {
			return page, err
		}
		if q.Limit > 0 && int64(len(page.Items)) == q.Limit {
			page.Next = lastKey + "\x00"
			break
		}
		obj, err := h.Shared(r)
		if err != nil {
			return page, err
		}
		if q.matches(obj) {
			page.Items = append(page.Items, obj)
		}
		lastKey = r.Key
	}
	if page.Next != "" && q.Match == nil {
		remaining, err := h.store.Engine.Remaining(ctx, snapshot, q.Start, page.Next, q.Limit)
		page.Remaining = &remaining
		return page, err
	}
	return page, nil
}

func (q Query) expectedItems(snapshot engine.Snapshot) int64 {
	switch {
	case q.Match != nil:
		return 0
	case q.Limit > 0:
		return max(0, min(q.Limit, snapshot.Size))
	}
	return max(0, snapshot.Size)
}

// Stream yields the items that List would return, as private copies, and keeps
// none of them.
func (h *Handle) Stream(ctx context.Context, q Query) iter.Seq2[runtime.Object, error] {
	return func(yield func(runtime.Object, error) bool) {
		snapshot, err := h.Resource.Snapshot(ctx, q.Scope, q.Rev, q.Exact)
		if err != nil {
			yield(nil, err)
			return
		}
		var yielded int64
		for r, err := range h.candidates(ctx, q, snapshot.Rev) {
			var obj runtime.Object
			if err == nil {
				obj, err = h.Private(r)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if !q.matches(obj) {
				continue
			}
			if yielded++; !yield(obj, nil) || yielded == q.Limit {
				return
			}
		}
	}
}

// candidates yields, in key order, records at rev that include all that q selects.
func (h *Handle) candidates(ctx context.Context, q Query, rev int64) iter.Seq2[*record.Record, error] {
	if q.Term != nil && !q.Scope.Single {
		if x, err := h.indexer(); err == nil { // otherwise closed, which the scan reports
			return x.candidates(ctx, q, rev)
		}
	}
	return h.scan(ctx, q, rev)
}

func (h *Handle) scan(ctx context.Context, q Query, rev int64) iter.Seq2[*record.Record, error] {
	want := 0
	if 0 < q.Limit && q.Limit < 1<<20 {
		want = int(q.Limit) + 1 // one more tells whether there is a next page
	}
	return h.store.Engine.Scan(ctx, q.Scope, q.Start, rev, want)
}
