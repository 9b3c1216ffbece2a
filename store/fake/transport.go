package fake

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/cluster/inprocess"
	"github.com/logbook/logbook/store/internal/cluster/kinds"
	"github.com/logbook/logbook/store/internal/cluster/server"
)

// transport takes each client's request through the request log, the faults and the server.
type transport struct {
	*Cluster
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := readBody(req)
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
		return responseTo(req, inprocess.Call(handler, received)), nil
	}

	logged := t.requestLog.add(req, info, body)
	var response *http.Response
	err = t.applyFault(req.Context(), logged)
	switch {
	case errors.As(err, new(apierrors.APIStatus)):
		response = inprocess.Call(server.ErrorHandler(err), received)
	case err != nil:
		return nil, err
	case info.Verb == "watch":
		w := t.watches.open(t.lifetime, req.Context(), logged)
		response = inprocess.Stream(handler, received.WithContext(w.ctx), t.inFlight.Go)
		w.body, response.Body = response.Body, w
	default:
		response = inprocess.Call(handler, received)
	}
	logged.code.Store(int32(response.StatusCode))
	return responseTo(req, response), nil
}

// readBody stops one byte past the limit, which is enough for the server to refuse the request.
func readBody(req *http.Request) (body []byte, err error) {
	if req.Body != nil {
		body, err = io.ReadAll(io.LimitReader(req.Body, kinds.MaxBodyBytes+1))
		err = errors.Join(err, req.Body.Close())
	}
	if err != nil {
		return nil, err
	}
	return body, req.Context().Err()
}

func responseTo(req *http.Request, response *http.Response) *http.Response {
	response.Request = req
	return response
}
