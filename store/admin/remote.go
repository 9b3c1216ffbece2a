package admin

import (
	"context"
	"encoding/json"
	"errors"
	"iter"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/source"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// These methods make a remote a [source.Source].

func (r remote) State(ctx context.Context) (record.State, error) {
	got, err := r.call(ctx, request{Method: methodState})
	return got.State, err
}

func (r remote) Stats(ctx context.Context) (stats store.Stats, _ error) {
	got, err := r.call(ctx, request{Method: methodStats})
	if err == nil {
		err = json.Unmarshal(got.Stats, &stats)
	}
	return stats, err
}

func (r remote) Catalogue(ctx context.Context) (map[string]catalogue.Description, error) {
	got, err := r.call(ctx, request{Method: methodCatalogue})
	return got.Catalogue, err
}

func (r remote) Measure(ctx context.Context, within string) (map[string]source.Contents, error) {
	got, err := r.call(ctx, request{Method: methodMeasure, Scope: mvcc.Scope{Key: within}})
	return got.Contents, err
}

func (r remote) ChangedAfter(ctx context.Context, rev int64) ([]string, error) {
	got, err := r.call(ctx, request{Method: methodChangedAfter, Rev: rev})
	return got.Prefixes, err
}

func (r remote) Scan(ctx context.Context, scope mvcc.Scope, start string, rev int64) iter.Seq2[*record.Record, error] {
	return func(yield func(*record.Record, error) bool) {
		for change, err := range r.pages(ctx, request{Method: methodScan, Scope: scope, Start: start, Rev: rev}) {
			if !yield(change.Record, err) {
				return
			}
		}
	}
}

func (r remote) Changes(ctx context.Context, span source.Span) iter.Seq2[mvcc.Change, error] {
	return r.pages(ctx, request{Method: methodChanges, Span: span})
}

// pages asks for each page from where the one before it ended.
func (r remote) pages(ctx context.Context, first request) iter.Seq2[mvcc.Change, error] {
	return func(yield func(mvcc.Change, error) bool) {
		for req, more := first, true; more; {
			page, err := r.call(ctx, req)
			if err != nil {
				yield(mvcc.Change{}, err)
				return
			}
			for i := range page.Records {
				change, err := page.change(i)
				if !yield(change, err) || err != nil {
					return
				}
				req.Start, req.Span.After = change.Key+"\x00", change.Rev
			}
			more = page.More
		}
	}
}

func (page *response) change(i int) (change mvcc.Change, err error) {
	var previousErr error
	if i < len(page.Previous) && len(page.Previous[i]) > 0 {
		change.Prev, previousErr = record.Decode(page.Previous[i])
	}
	change.Record, err = record.Decode(page.Records[i])
	return change, errors.Join(err, previousErr)
}
