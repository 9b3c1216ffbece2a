package store

import (
	"context"
	"errors"
	"iter"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/objects"
)

// List is a snapshot of a collection, or a page of one.
type List[T codec.Object] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	// Items are in bytewise order of "namespace/name".
	Items []T `json:"items"`
}

// DeepCopyObject makes l a runtime.Object.
func (l *List[T]) DeepCopyObject() runtime.Object {
	if l == nil {
		return nil
	}
	return &List[T]{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: deepCopies(l.Items)}
}

func deepCopies[T codec.Object](objects []T) []T {
	copied := make([]T, len(objects))
	for i, obj := range objects {
		copied[i], _ = obj.DeepCopyObject().(T) // nil stays nil
	}
	return copied
}

func ownItems[T codec.Object](page objects.Page) []T {
	items := make([]T, len(page.Items))
	page.CopyInParallel(func(start, end int) bool {
		for i := start; i < end; i++ {
			items[i], _ = page.Items[i].Own().(T)
		}
		return true
	})
	return items
}

// List returns the objects that opts selects, as kube-apiserver would.
//
// ResourceVersion and ResourceVersionMatch choose a snapshot, and never filter
// it: for what has changed since a version, call [Collection.Changes]. With a
// Limit, pass each page's Continue to get the next; all are of one snapshot.
func (c *Collection[T]) List(ctx context.Context, namespace string, opts metav1.ListOptions) (*List[T], error) {
	query, err := c.query(namespace, opts)
	if err != nil {
		return nil, err
	}
	page, err := c.handle.List(ctx, query)
	if err != nil {
		return nil, c.addContinueToken(err, namespace, query)
	}
	version := rv.FromRevision(page.Rev)
	list := &List[T]{
		TypeMeta: metav1.TypeMeta{APIVersion: c.resource.APIVersion, Kind: c.resource.Kind + "List"},
		ListMeta: metav1.ListMeta{ResourceVersion: version.String(), RemainingItemCount: page.Remaining},
		Items:    ownItems[T](page),
	}
	if page.Next != "" {
		list.Continue = c.continueToken(version, namespace, page.Next)
	}
	return list, nil
}

// All yields the items that List would return, in constant memory. An error is
// the last thing yielded. The loop may be slow, and may write; but if the floor
// passes its snapshot, it ends with a 410.
func (c *Collection[T]) All(ctx context.Context, namespace string, opts metav1.ListOptions) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		query, err := c.query(namespace, opts)
		if err != nil {
			var none T
			yield(none, err)
			return
		}
		for obj, err := range c.handle.Stream(ctx, query) {
			typed, _ := obj.(T) // nil with an error
			if !yield(typed, err) {
				return
			}
		}
	}
}

func (c *Collection[T]) query(namespace string, opts metav1.ListOptions) (objects.Query, error) {
	request, err := rv.ForList(opts)
	if err != nil {
		return objects.Query{}, err
	}
	selection, err := c.selection(namespace, opts)
	query := objects.Query{Selection: selection, Rev: request.Version.Revision(), Exact: request.Exact, Limit: opts.Limit}
	if request.Start != "" {
		query.Start = c.joinKey(namespace, request.Start)
	}
	return query, err
}

func (c *Collection[T]) continueToken(version rv.Version, namespace, start string) string {
	return rv.Token{Version: version, Start: strings.TrimPrefix(start, c.joinKey(namespace, ""))}.String()
}

// addContinueToken adds to the 410 of a continued list a token that goes on with the
// latest state, for a caller who can do without one snapshot.
func (c *Collection[T]) addContinueToken(err error, namespace string, query objects.Query) error {
	var status *apierrors.StatusError
	if query.Start != "" && apierrors.IsResourceExpired(err) && errors.As(err, &status) {
		status.ErrStatus.Message += ", or use the continue token in this status to get the rest from the latest state"
		status.ErrStatus.Continue = c.continueToken(rv.Version{}, namespace, query.Start)
	}
	return err
}
