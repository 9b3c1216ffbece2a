package mirror

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/logbook/logbook/store/internal/base/errs"
)

// listTimeout bounds the wait for one page. A source may ignore the limit, and send all.
const listTimeout = 5 * time.Minute

// client makes the requests to one source.
type client struct {
	source cache.ListerWatcherWithContext
}

// connect makes no request, so a source can be added while it is down.
func (m *Mirror[T]) connect(source Source) (client, error) {
	if source.Config == nil {
		return client{cache.ToListerWatcherWithContext(source.ListerWatcher)}, nil
	}
	config := rest.CopyConfig(source.Config)
	if config.QPS == 0 {
		config.QPS = -1 // the default of 5 would slow a long list, and there is one request at a time
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return guardedTransport{next} })
	version, resource := m.kind.GroupVersion(), m.collection.Resource().Name

	if builtIn, _ := scheme.Scheme.New(m.kind); !isType[T](builtIn) {
		all, err := dynamic.NewForConfig(config)
		if err != nil {
			return client{}, err
		}
		objects := all.Resource(version.WithResource(resource)).Namespace(source.Namespace)
		return client{&cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
				return objects.List(ctx, opts)
			},
			WatchFuncWithContext: objects.Watch,
		}}, nil
	}

	config.GroupVersion, config.APIPath = &version, dynamic.LegacyAPIPathResolverFunc(m.kind)
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	typed, err := rest.RESTClientFor(config)
	if err != nil {
		return client{}, err
	}
	return client{cache.NewFilteredListWatchFromClient(typed, resource, source.Namespace, func(*metav1.ListOptions) {})}, nil
}

// page is one answer to a list request.
type page struct {
	items         []runtime.Object
	version, next string
}

func (c client) list(ctx context.Context, opts metav1.ListOptions) (page, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	return guarded(ctx, func() (page, error) {
		list, err := c.source.ListWithContext(ctx, opts)
		if err != nil {
			return page{}, err
		}
		header, isList := list.(metav1.ListInterface)
		if !isList || isNil(list) {
			return page{}, fmt.Errorf("the source returned a %T that is no list", list)
		}
		if kind := list.GetObjectKind().GroupVersionKind(); kind.Group == metav1.GroupName && kind.Kind == "Table" {
			return page{}, errors.New("the source returned a Table, which has rows in place of objects")
		}
		items, err := meta.ExtractList(list)
		return page{items, header.GetResourceVersion(), header.GetContinue()}, err
	})
}

// stream is the events of a watch. They are read ahead, so that those that come
// during one commit can share the next.
type stream struct {
	events chan watch.Event
	err    error // a panic of the watch; set before events is closed
}

// watch opens a watch that lasts until ctx ends.
func (c client) watch(ctx context.Context, opts metav1.ListOptions) (*stream, error) {
	return guarded(ctx, func() (*stream, error) {
		w, err := c.source.WatchWithContext(ctx, opts)
		if err != nil {
			return nil, err
		}
		if isNil(w) {
			return nil, errors.New("the source returned a nil watch")
		}
		s := &stream{events: make(chan watch.Event, batchChanges)}
		go s.readAhead(ctx, w)
		return s, nil
	})
}

func (s *stream) readAhead(ctx context.Context, w watch.Interface) {
	defer close(s.events)
	defer errs.Recover(&s.err, "the source's watch")
	defer w.Stop()
	results := w.ResultChan()
	for {
		select {
		case <-ctx.Done():
			return
		case event, open := <-results:
			if !open {
				return
			}
			select {
			case <-ctx.Done():
				return
			case s.events <- event:
			}
		}
	}
}

// guarded runs a call of a ListerWatcher, which may take no context, and may panic.
func guarded[R any](ctx context.Context, call func() (R, error)) (R, error) {
	var (
		result, none R
		err          error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer errs.Recover(&err, "the ListerWatcher")
		result, err = call()
	}()
	select {
	case <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
