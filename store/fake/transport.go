package fake

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/fake/internal/inprocess"
	"github.com/logbook/logbook/store/fake/internal/server"
)

// transport is the way of every client's request: record, faults, server.
type transport struct {
	*Cluster
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := drain(req)
	if err == nil {
		err = t.enter()
	}
	if err != nil {
		return nil, err
	}
	defer t.inFlight.Done()

	// As over a wire, the server sees nothing of the client's context. Nor is it
	// interrupted, so a request has its effect before it returns, or none.
	received := req.WithContext(context.Background())
	received.Body = io.NopCloser(bytes.NewReader(body))
	info, err := server.Parse(received)
	if err != nil {
		return nil, err
	}
	handler := t.server.Handler(info)
	if !info.IsResourceRequest {
		return answering(req, inprocess.Call(handler, received)), nil
	}

	x := t.record.begin(req, info, body)
	var response *http.Response
	switch err := t.suffer(req.Context(), x); {
	case errors.As(err, new(apierrors.APIStatus)):
		response = inprocess.Call(server.Refusal(err), received)
	case err != nil:
		return nil, err
	case info.Verb == "watch":
		w := t.watches.open(t.lifetime, req.Context(), x)
		response = inprocess.Stream(handler, received.WithContext(w.ctx), t.inFlight.Go)
		w.body, response.Body = response.Body, w
	default:
		response = inprocess.Call(handler, received)
	}
	x.code.Store(int32(response.StatusCode))
	return answering(req, response), nil
}

func drain(req *http.Request) (body []byte, err error) {
	if req.Body != nil {
		body, err = io.ReadAll(req.Body)
		err = errors.Join(err, req.Body.Close())
	}
	if err != nil {
		return nil, err
	}
	return body, req.Context().Err()
}

func answering(req *http.Request, response *http.Response) *http.Response {
	response.Request = req
	return response
}
