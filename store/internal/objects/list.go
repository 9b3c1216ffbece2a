package objects

import (
	"context"
	"iter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// Query asks for a list, or a page of one.
type Query struct {
	Selection
	// Rev is the oldest acceptable revision, or with Exact the only one.
	Rev   int64
	Exact bool
	Start string // the least key
	Limit int64  // no limit unless positive
	// Skip, if set, is given the error of each unreadable object in a List, and says whether to go on.
	Skip func(error) bool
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

// shouldRestart reports whether a read that named no revision should start again,
// because compaction overtook the one chosen for it. The tries are bounded, as
// a tight history limit could overtake a long read every time.
func shouldRestart(err error, try int) bool {
	const tries = 10
	return err != nil && try < tries && apierrors.IsResourceExpired(err)
}

// List answers q. With an error it returns the items before it.
func (h *Handle) List(ctx context.Context, q Query) (Page, error) {
	for try := 1; ; try++ {
		page, err := h.list(ctx, q)
		if q.Exact || !shouldRestart(err, try) {
			return page, err
		}
	}
}

func (h *Handle) list(ctx context.Context, q Query) (Page, error) {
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
		obj, err := q.readIfSelected(ctx, r, h.Shared)
		if err != nil && (q.Skip == nil || !q.Skip(err)) {
			return page, err
		}
		if obj != nil {
			page.Items = append(page.Items, obj)
		}
		lastKey = r.Key
	}
	if page.Next != "" && q.Match == nil {
		remaining, err := h.store.engine.Remaining(ctx, snapshot, q.Start, page.Next, q.Limit)
		page.Remaining = &remaining
		return page, err
	}
	return page, nil
}

func (q Query) expectedItems(snapshot mvcc.Snapshot) int64 {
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
		for try := 1; ; try++ {
			yielded, err := h.stream(ctx, q, yield)
			if yielded > 0 || q.Exact || !shouldRestart(err, try) {
				if err != nil {
					yield(nil, err)
				}
				return
			}
		}
	}
}

func (h *Handle) stream(ctx context.Context, q Query, yield func(runtime.Object, error) bool) (yielded int64, err error) {
	snapshot, err := h.Resource.Snapshot(ctx, q.Scope, q.Rev, q.Exact)
	if err != nil {
		return 0, err
	}
	for r, err := range h.candidates(ctx, q, snapshot.Rev) {
		var obj runtime.Object
		if err == nil {
			obj, err = q.readIfSelected(ctx, r, h.Private)
		}
		if err != nil {
			return yielded, err
		}
		if obj == nil {
			continue
		}
		yielded++
		if !yield(obj, nil) || yielded == q.Limit {
			break
		}
	}
	return yielded, nil
}

// candidates yields, in key order, records at rev that include all that q selects.
func (h *Handle) candidates(ctx context.Context, q Query, rev int64) iter.Seq2[*record.Record, error] {
	scan := func(start string) iter.Seq2[*record.Record, error] {
		want := 0
		if 0 < q.Limit && q.Limit < 1<<20 {
			want = int(q.Limit) + 1 // one more tells whether there is a next page
		}
		return h.store.engine.Scan(ctx, q.Scope, start, rev, want)
	}
	if q.usesIndex() {
		return h.indexes.Candidates(ctx, q.Scope, *q.Term, q.Start, rev, scan)
	}
	return scan(q.Start)
}
