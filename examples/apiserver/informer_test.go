package main

import (
	"net/http"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// informer is client-go's, on the Widgets of a namespace. It counts its lists, streamed or not.
type informer struct {
	widgets cache.GenericNamespaceLister
	lists   atomic.Int32
}

func (p *process) startInformer(t testing.TB, namespace string) *informer {
	i, counted := &informer{}, rest.CopyConfig(p.config)
	counted.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(r *http.Request) (*http.Response, error) {
			if query := r.URL.Query(); query.Get("watch") != "true" || query.Get("sendInitialEvents") == "true" {
				i.lists.Add(1)
			}
			return next.RoundTrip(r)
		})
	})
	factory := dynamicinformer.NewFilteredDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(counted), 0, namespace, nil)
	i.widgets = factory.ForResource(widgetResource).Lister().ByNamespace(namespace)
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	factory.WaitForCacheSync(t.Context().Done())
	return i
}
