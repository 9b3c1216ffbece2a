// Package inprocess calls an HTTP handler without a connection. It
// blocks only on channels, so it works inside testing/synctest.
package inprocess

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
)

// Call runs handler to its end, on the caller's goroutine.
func Call(handler http.Handler, req *http.Request) *http.Response {
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, req)
	return recorder.Result()
}

// Stream runs handler in a goroutine made by start, and returns at its first flush.
// Closing the body cancels the request's context, and cancelling that closes the body.
func Stream(handler http.Handler, req *http.Request, start func(func())) *http.Response {
	ctx, cancel := context.WithCancel(req.Context())
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { _ = writer.Close() })

	s := &stream{ResponseRecorder: httptest.NewRecorder(), pipe: writer, header: make(chan *http.Response)}
	header := s.header
	start(func() {
		defer cancel()
		handler.ServeHTTP(s, req.WithContext(ctx))
		s.Flush()
	})
	response := <-header
	response.Body = body{reader, cancel}
	return response
}

// stream is a response writer whose recorder keeps only the status and the header.
type stream struct {
	*httptest.ResponseRecorder
	header  chan *http.Response // nil once the header is sent
	pending bytes.Buffer
	pipe    *io.PipeWriter
}

// Write never fails: a handler learns from its context that the reader has gone.
func (s *stream) Write(data []byte) (int, error) {
	const maxPending = 64 << 10
	s.pending.Write(data)
	if s.pending.Len() > maxPending {
		s.Flush()
	}
	return len(data), nil
}

func (s *stream) WriteString(text string) (int, error) {
	return s.Write([]byte(text))
}

func (s *stream) Flush() {
	if s.header != nil {
		s.header <- s.Result()
		s.header = nil
	}
	_, _ = s.pending.WriteTo(s.pipe)
	s.pending.Reset()
}

type body struct {
	io.Reader
	cancel context.CancelFunc
}

func (b body) Close() error {
	b.cancel()
	return nil
}
