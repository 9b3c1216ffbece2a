package store

import (
	"context"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/objects"
)

// Watch sends the changes after opts.ResourceVersion, as kube-apiserver would.
// With no version it first sends each existing object as ADDED. The object of
// each event is a T, but for an ERROR, where it is a *metav1.Status.
//
// Events come in order, with no gap or repeat. A slow reader holds nobody up
// and loses nothing, unless compaction overtakes it. Then, as for a version
// that is below the floor to begin with, it gets one ERROR with a 410.
//
// The channel closes after an ERROR, and on Stop, the end of ctx,
// opts.TimeoutSeconds or [DB.Close].
func (c *Collection[T]) Watch(ctx context.Context, namespace string, opts metav1.ListOptions) (watch.Interface, error) {
	request, err := rv.ForWatch(opts)
	if err != nil {
		return nil, err
	}
	selection, err := c.selection(namespace, opts)
	if err != nil {
		return nil, err
	}
	query := objects.WatchQuery{Selection: selection, Watch: request, Bookmarks: opts.AllowWatchBookmarks}
	if seconds := opts.TimeoutSeconds; seconds != nil && *seconds > 0 {
		query.Timeout = time.Duration(min(*seconds, math.MaxInt32)) * time.Second
	}
	return c.handle.Watch(ctx, query)
}

// ListWatch is a cache.ListerWatcher, on which client-go can run an informer.
type ListWatch[T codec.Object] struct {
	collection *Collection[T]
	namespace  string

	labelSelector, fieldSelector string
}

// ListWatch returns the source for an informer on one namespace, or on all.
func (c *Collection[T]) ListWatch(namespace string) ListWatch[T] {
	return ListWatch[T]{collection: c, namespace: namespace}
}

// WithLabelSelector returns lw for only the objects that also match selector.
func (lw ListWatch[T]) WithLabelSelector(selector string) ListWatch[T] {
	lw.labelSelector = bothSelectors(lw.labelSelector, selector)
	return lw
}

// WithFieldSelector returns lw for only the objects that also match selector.
func (lw ListWatch[T]) WithFieldSelector(selector string) ListWatch[T] {
	lw.fieldSelector = bothSelectors(lw.fieldSelector, selector)
	return lw
}

func (lw ListWatch[T]) narrow(opts metav1.ListOptions) metav1.ListOptions {
	opts.LabelSelector, opts.FieldSelector = bothSelectors(lw.labelSelector, opts.LabelSelector), bothSelectors(lw.fieldSelector, opts.FieldSelector)
	return opts
}

func bothSelectors(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "," + b
}

// ListWithContext calls [Collection.List].
func (lw ListWatch[T]) ListWithContext(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	list, err := lw.collection.List(ctx, lw.namespace, lw.narrow(opts))
	if err != nil {
		return nil, err
	}
	return list, nil
}

// WatchWithContext calls [Collection.Watch].
func (lw ListWatch[T]) WatchWithContext(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	return lw.collection.Watch(ctx, lw.namespace, lw.narrow(opts))
}

// List is ListWithContext for callers that have no context.
func (lw ListWatch[T]) List(opts metav1.ListOptions) (runtime.Object, error) {
	return lw.ListWithContext(context.Background(), opts)
}

// Watch is WatchWithContext for callers that have no context.
func (lw ListWatch[T]) Watch(opts metav1.ListOptions) (watch.Interface, error) {
	return lw.WatchWithContext(context.Background(), opts)
}
