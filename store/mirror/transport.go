package mirror

import (
	"io"
	"net/http"

	"github.com/logbook/logbook/store/internal/base/errs"
)

// guardedTransport turns a panic of a user's transport into an error. client-go
// reads a watch in a goroutine of its own, where a panic would end the process.
type guardedTransport struct {
	next http.RoundTripper
}

const transportCulprit = "the source's transport"

func (t guardedTransport) RoundTrip(request *http.Request) (response *http.Response, err error) {
	defer errs.Recover(&err, transportCulprit)
	response, err = t.next.RoundTrip(request)
	if response != nil && response.Body != nil {
		response.Body = guardedBody{response.Body}
	}
	return response, err
}

// WrappedRoundTripper lets client-go find the connections below.
func (t guardedTransport) WrappedRoundTripper() http.RoundTripper {
	return t.next
}

type guardedBody struct {
	body io.ReadCloser
}

func (b guardedBody) Read(p []byte) (n int, err error) {
	defer errs.Recover(&err, transportCulprit)
	return b.body.Read(p)
}

func (b guardedBody) Close() (err error) {
	defer errs.Recover(&err, transportCulprit)
	return b.body.Close()
}
