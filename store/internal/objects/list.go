package objects

import (
	"context"
	"iter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/base/parallel"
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
	Items []Item
	// Bytes is the size of the items as they are stored.
	Bytes int
	Rev   int64
	// Next is the Start of the next page; empty if there is none.
	Next string
	// Remaining is set if there is a next page and no Match.
	Remaining *int64
}

// CopyInParallel calls copyRange with ranges of the items, on several cores if they are many or large.
func (p Page) CopyInParallel(copyRange func(start, end int) bool) {
	const bytesPerRange = 256 << 10
	parallel.Ranges(len(p.Items), itemsPer(bytesPerRange, len(p.Items), p.Bytes), copyRange)
}

// itemsPer returns how many items have so many bytes, on average.
func itemsPer(bytes, items, totalBytes int) int {
	return max(1, bytes/(1+totalBytes/max(items, 1)))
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
	defer h.store.TimeList().Stop()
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
	b := pageBuilder{handle: h, query: q, page: Page{Rev: snapshot.Rev, Items: make([]Item, 0, q.expectedItems(snapshot))}}
	err = b.addAll(ctx, h.candidates(ctx, q, snapshot.Rev))
	page := b.page
	if err != nil {
		return page, err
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
		var item Item
		if err == nil {
			item, err = q.readIfSelected(ctx, r, h.readWithoutKeeping)
		}
		if err != nil {
			return yielded, err
		}
		if item.Object == nil {
			continue
		}
		yielded++
		if !yield(item.Own(), nil) || yielded == q.Limit {
			break
		}
	}
	return yielded, nil
}

// candidates yields, in key order, records at rev that include all that q selects.
func (h *Handle) candidates(ctx context.Context, q Query, rev int64) iter.Seq2[*record.Record, error] {
	want := 0
	if 0 < q.Limit && q.Limit < 1<<20 {
		want = int(q.Limit) + 1 // one more tells whether there is a next page
	}
	if q.usesIndex() {
		return h.indexes.Candidates(ctx, q.Scope, *q.Term, q.Start, rev, want)
	}
	return h.store.engine.Scan(ctx, q.Scope, q.Start, rev, want)
}
