package inprocess

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"

	"github.com/logbook/logbook/store/internal/base/errs"
)

// Webhooks sends to one handler the calls of the webhooks that name a Service. Those that have a URL are dialed.
type Webhooks struct {
	Handler http.Handler // may be nil
}

// ResolveEndpoint is that of a webhook.ServiceResolver.
func (*Webhooks) ResolveEndpoint(namespace, name string, port int32) (*url.URL, error) {
	return &url.URL{Scheme: "https", Host: fmt.Sprintf("%s.%s.svc:%d", name, namespace, port)}, nil
}

// WrapResolver is a webhook.AuthenticationInfoResolverWrapper.
func (w *Webhooks) WrapResolver(next webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver {
	return &webhook.AuthenticationInfoResolverDelegator{
		ClientConfigForFunc: func(hostPort string) (*rest.Config, error) {
			config, err := next.ClientConfigFor(hostPort)
			if err == nil {
				config.Wrap(func(next http.RoundTripper) http.RoundTripper { return unpooled{next} })
			}
			return config, err
		},
		ClientConfigForServiceFunc: func(string, string, int) (*rest.Config, error) {
			return &rest.Config{WrapTransport: func(http.RoundTripper) http.RoundTripper { return w }}, nil
		},
	}
}

// RoundTrip calls the handler, with a context that ends with the request's and has none of its values.
// It does not wait past that end, so that a test can have a webhook time out.
func (w *Webhooks) RoundTrip(req *http.Request) (*http.Response, error) {
	if w.Handler == nil {
		return nil, errors.New("a test cluster has no network of Services: use kubetest.WithWebhookHandler, or give the webhook a URL")
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var response *http.Response
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer errs.Recover(&err, "the handler of webhooks")
		response = Call(w.Handler, req.WithContext(ctx))
	}()
	select {
	case <-done:
		if err == nil && response.StatusCode == http.StatusNotFound { // upstream's message names neither the handler nor the path
			return nil, fmt.Errorf("the handler given to WithWebhookHandler has nothing at %s", req.URL.Path)
		}
		return response, err
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}

// unpooled leaves no connection open, as nothing would close it with the cluster.
type unpooled struct {
	http.RoundTripper
}

func (t unpooled) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Close = true
	return t.RoundTripper.RoundTrip(req)
}
