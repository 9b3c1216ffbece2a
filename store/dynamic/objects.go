package dynamic

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/logbook/logbook/store"
)

// Objects yields the objects that q picks, all from one snapshot: resource by
// resource, in bytewise order of "namespace/name". An error is the last thing yielded.
func Objects(ctx context.Context, db *store.DB, q Query) iter.Seq2[*unstructured.Unstructured, error] {
	return ViewOf(db).Objects(ctx, q)
}

// Objects is the function [Objects].
func (v View) Objects(ctx context.Context, q Query) iter.Seq2[*unstructured.Unstructured, error] {
	return endingInError(func(yield func(*unstructured.Unstructured) bool) error {
		s, err := q.prepare(ctx, v)
		if err != nil {
			return err
		}
		for _, p := range s.parts {
			for stored, err := range s.source.Scan(ctx, p.scope, "", s.at) {
				if err != nil {
					return err
				}
				obj, err := objectIn(stored)
				if err != nil || s.selects(p, obj) && !yield(obj) {
					return err
				}
			}
		}
		return nil
	})
}

// Export writes what [Objects] yields as JSON Lines, which [Read] and kubectl
// take. It has no history and no TTLs: to keep those, call [store.DB.Backup].
// As in all JSON, a byte of text that is not UTF-8 becomes U+FFFD.
func Export(ctx context.Context, db *store.DB, w io.Writer, q Query) error {
	if w == nil {
		return errors.New("the export needs a writer, not nil")
	}
	buffered := bufio.NewWriter(w)
	encoder := json.NewEncoder(buffered)
	for obj, err := range Objects(ctx, db, q) {
		if err == nil {
			err = encoder.Encode(obj.Object)
		}
		if err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// endingInError yields what produce does, and then its error if it has one.
func endingInError[T any](produce func(yield func(T) bool) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := produce(func(item T) bool { return yield(item, nil) }); err != nil {
			var none T
			yield(none, err)
		}
	}
}
