package objects

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// WatchQuery asks for a watch.
type WatchQuery struct {
	Selection
	rv.Watch
	Bookmarks bool
	Timeout   time.Duration // none unless positive
	// ProgressRequested, if set, returns a channel that is closed when a bookmark is wanted.
	ProgressRequested func() <-chan struct{}
	// Initialized, if set, is called once the initial events are sent, or the watch has ended first.
	Initialized func()
	// Wrap, if set, is given the shared object of each change, once for all the
	// handle's watchers, which must pass the same function. A watcher is then sent
	// a DeepCopyObject of the result, which can be much cheaper than the object's.
	Wrap func(runtime.Object) runtime.Object
	// WrapInitial, if set, is given the shared object of each initial event. The watcher is sent the result.
	WrapInitial func(runtime.Object, Encodings) runtime.Object
	// ExpiredMessage, if set, replaces the message of a 410.
	ExpiredMessage string
	// Tombstone, if set, makes the object of each deletion from its key, in place of what was stored.
	Tombstone func(key string) (runtime.Object, error)
}

// errEnded says that a watch was stopped or timed out, which is no failure.
var errEnded = errors.New("the watch has ended")

// watcher pumps a feed into a channel. If its reader is slow it just waits, as
// the feed keeps its place and holds nothing up.
//
// A commit publishes each change on its resource's ring, which the feed of a watch that uses
// no index reads (mvcc/feed.go). A watch by an index has one more step: the indexer reads
// that ring, and publishes the change again under its indexed values, on the ring
// that this watch's feed reads (secondary/indexer.go). Either way sendChange then
// applies the selector, decodes the object and sends a copy.
type watcher struct {
	handle *Handle
	query  WatchQuery
	events chan watch.Event
	stop   context.CancelFunc

	feed              *mvcc.Feed
	releaseIndex      func()           // nil if the feed is not an index's
	bookmarkRev       int64            // the revision it began at, or of its last bookmark
	timeout           <-chan time.Time // nil for none
	bookmark          bookmarkTimer
	progressRequested <-chan struct{} // nil for never
}

func (w *watcher) ResultChan() <-chan watch.Event { return w.events }
func (w *watcher) Stop()                          { w.stop() }

// Watch starts a watch. A version that cannot be served is reported as an ERROR
// event, as it is by kube-apiserver.
func (h *Handle) Watch(ctx context.Context, q WatchQuery) (watch.Interface, error) {
	const buffered = 16
	w := &watcher{handle: h, query: q, events: make(chan watch.Event, buffered)}
	tasks := h.store.tasks
	if q.Timeout > 0 {
		w.timeout = tasks.After(q.Timeout)
	}
	if q.Bookmarks {
		w.bookmark = newBookmarkTimer(ctx, h.store, q.Timeout)
	}

	if q.ProgressRequested != nil {
		w.progressRequested = q.ProgressRequested()
	}

	// The starting point is fixed before Watch returns, so no later write is missed.
	startErr := w.openFeed(ctx)
	h.store.watchers.Add(1)
	h.cacheOwner.AddWatchers(1)
	var err error
	w.stop, err = tasks.Go(ctx, func(ctx context.Context) {
		defer w.finish()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(h.lifetime, cancel)()

		err := w.serve(ctx, startErr)
		if q.ExpiredMessage != "" && apierrors.IsResourceExpired(err) {
			err = apierrors.NewResourceExpired(q.ExpiredMessage)
		}
		if !errors.Is(err, errEnded) && tasks.CheckOpen(ctx) == nil {
			_ = w.send(ctx, watch.Event{Type: watch.Error, Object: errs.Status(err)}) // it fails only if the watch has ended
		}
	})
	if err != nil {
		w.finish()
		return nil, err
	}
	return w, nil
}

func (w *watcher) openFeed(ctx context.Context) (err error) {
	h, q := w.handle, w.query
	if q.InitialEvents || q.Version.IsZero() { // it begins at the head, which another replica may have moved
		err = h.store.engine.CatchUp(ctx)
	} else {
		err = h.store.tasks.CheckOpen(ctx)
	}
	if err != nil {
		return err
	}
	state, after := h.store.engine.State(), q.Version.Revision()
	switch {
	case q.InitialEvents && after > state.Head:
		return errs.TooNew(after, state.Head)
	case q.InitialEvents || after == 0:
		after = state.Head
	case after < state.Floor:
		return errs.Expired(after, state.Floor)
	}
	w.bookmarkRev = after

	if !q.usesIndex() {
		w.feed = h.Resource.Follow(q.Scope, after)
		return nil
	}
	w.feed, w.releaseIndex, err = h.indexes.Follow(q.Scope, *q.Term, after)
	return err
}

// serve sends events until the watch ends, and returns why it did.
func (w *watcher) serve(ctx context.Context, startErr error) (err error) {
	defer errs.Recover(&err, "a method of the object") // such as DeepCopyObject
	if err := w.initialize(ctx, startErr); err != nil {
		return err
	}
	return w.sendUntilEnd(ctx)
}

func (w *watcher) initialize(ctx context.Context, startErr error) error {
	if w.query.Initialized != nil {
		defer w.query.Initialized()
	}
	if startErr != nil || !w.query.InitialEvents {
		return startErr
	}
	return w.sendInitialEvents(ctx)
}

func (w *watcher) finish() {
	if w.feed != nil {
		w.feed.Close()
	}
	if w.releaseIndex != nil {
		w.releaseIndex()
	}
	w.handle.store.watchers.Add(-1)
	w.handle.cacheOwner.AddWatchers(-1)
	close(w.events)
}

func (w *watcher) sendUntilEnd(ctx context.Context) (err error) {
	for err == nil {
		select {
		case <-w.feed.Ready():
			w.handle.store.wakeups.Add(1)
			err = w.sendChanges(ctx)
		case <-w.bookmark.due:
			w.bookmark.reset()
			err = w.sendProgress(ctx)
		case <-w.progressRequested:
			w.progressRequested = w.query.ProgressRequested()
			err = w.sendProgress(ctx)
		case <-w.timeout:
			return errEnded
		case <-ctx.Done():
			return errEnded
		}
	}
	return err
}

func (w *watcher) sendInitialEvents(ctx context.Context) error {
	h, q := w.handle, w.query
	for r, err := range h.candidates(ctx, Query{Selection: q.Selection}, w.bookmarkRev) {
		if err == nil {
			err = w.sendInitialEvent(ctx, r)
		}
		if err != nil {
			return err
		}
	}
	if !q.InitialEventsEnd {
		return nil
	}
	return w.sendBookmark(ctx, map[string]string{metav1.InitialEventsAnnotationKey: "true"})
}

func (w *watcher) sendInitialEvent(ctx context.Context, r *record.Record) error {
	item, err := w.query.readIfSelected(ctx, r, w.handle.Read)
	switch {
	case item.Object == nil:
		return err
	case w.query.WrapInitial == nil || item.Private:
		return w.send(ctx, watch.Event{Type: watch.Added, Object: item.Own()})
	}
	return w.send(ctx, watch.Event{Type: watch.Added, Object: w.query.WrapInitial(item.Object, w.handle.encodingsOf(r))})
}

func (w *watcher) sendChanges(ctx context.Context) error {
	changes, err := w.feed.Read(ctx)
	for i := 0; i < len(changes) && err == nil; i++ {
		err = w.sendChange(ctx, changes[i])
	}
	clear(changes) // or an idle watcher would keep them after they are compacted
	return err
}

func (w *watcher) sendChange(ctx context.Context, c mvcc.Change) error {
	if c.Deleted && w.query.Tombstone != nil {
		return w.sendTombstone(ctx, c)
	}
	var shared runtime.Object
	eventType, err := w.handle.eventType(ctx, c, &w.query.Selection) // empty if the selector hides the change
	if eventType != "" {
		shared, err = w.handle.eventObject(ctx, c, eventType, w.query.Wrap)
	}
	switch {
	case err != nil && c.Deleted:
		return corruptDeletion(err)
	case err != nil || eventType == "":
		return err
	}
	return w.send(ctx, watch.Event{Type: eventType, Object: shared.DeepCopyObject()})
}

func (w *watcher) sendTombstone(ctx context.Context, c mvcc.Change) error {
	obj, err := w.query.Tombstone(c.Key)
	if err == nil {
		err = setVersion(obj, c.Rev)
	}
	if err != nil {
		return err
	}
	return w.send(ctx, watch.Event{Type: watch.Deleted, Object: obj})
}

// corruptDeletion has kube-apiserver's words, which its tests look for.
func corruptDeletion(cause error) error {
	status := errs.Status(cause)
	status.Message = "saw a DELETED event, but object data is corrupt - " + status.Message
	return &apierrors.StatusError{ErrStatus: *status}
}

// sendProgress sends a bookmark. It is called between batches, so all that the feed has returned has been sent.
func (w *watcher) sendProgress(ctx context.Context) error {
	w.bookmarkRev = max(w.bookmarkRev, w.feed.Progress())
	if w.bookmarkRev > w.handle.store.engine.State().Head { // it is waiting for a future version
		return nil
	}
	return w.sendBookmark(ctx, nil)
}

func (w *watcher) sendBookmark(ctx context.Context, annotations map[string]string) error {
	obj := w.handle.Codec.Empty()
	accessor, err := meta.Accessor(obj)
	if err != nil {
		return err
	}
	accessor.SetResourceVersion(rv.FromRevision(w.bookmarkRev).String())
	accessor.SetAnnotations(annotations)
	return w.send(ctx, watch.Event{Type: watch.Bookmark, Object: obj})
}

func (w *watcher) send(ctx context.Context, event watch.Event) error {
	select {
	case w.events <- event: // much cheaper than the select below
		return nil
	default:
	}
	select {
	case w.events <- event:
		return nil
	case <-w.timeout:
	case <-ctx.Done():
	}
	return errEnded
}
