package apistorage

import (
	"context"

	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/util/flowcontrol"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/objects"
)

func (s *resourceStorage) Watch(ctx context.Context, key string, opts storage.ListOptions) (watch.Interface, error) {
	fullKey, err := s.fullKey(key, opts.Recursive)
	if err != nil {
		return nil, err
	}
	revision, err := parseRevision(opts.ResourceVersion)
	if err != nil {
		return nil, err
	}
	allowsBookmarks := opts.Predicate.AllowWatchBookmarks
	query := objects.WatchQuery{
		Selection: s.selection(fullKey, opts),
		Watch:     rv.Watch{Version: rv.FromRevision(revision), InitialEvents: revision == 0},
		Bookmarks: allowsBookmarks || opts.ProgressNotify,
	}
	if send := opts.SendInitialEvents; send != nil {
		query.InitialEvents, query.InitialEventsEnd = *send, *send && allowsBookmarks
	}
	if err := s.applyNewWatchOptions(&query, opts); err != nil {
		return nil, err
	}
	if opts.ProgressNotify {
		query.ProgressRequested = s.progress.Next
	}
	// Only an HTTP handler knows a CacheableObject. A reflector would discard it.
	if info, ok := request.RequestInfoFrom(ctx); ok && info.Verb == "watch" {
		query.Wrap = newCacheable
		if s.shareListItems { // otherwise a registry's Decorator hook expects the objects themselves, as the cacher sends them
			query.WrapInitial = newInitialCacheable
		}
	}
	query.Initialized = func() { flowcontrol.WatchInitialized(ctx) } // frees its seat in priority and fairness
	return s.handle.Watch(ctx, query)
}

// RequestWatchProgress sends a bookmark to each watch that asked for ProgressNotify.
func (s *resourceStorage) RequestWatchProgress(ctx context.Context) error {
	s.progress.Notify()
	return s.store.Tasks().CheckOpen(ctx)
}
