// Package inprocess gives an HTTP handler's response with no connection. It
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

// Stream has start run handler in a goroutine, and returns at its first flush.
// Closing the body ends the request's context; the end of that ends the body.
func Stream(handler http.Handler, req *http.Request, start func(func())) *http.Response {
	ctx, cancel := context.WithCancel(req.Context())
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { _ = writer.Close() })

	s := &stream{ResponseRecorder: httptest.NewRecorder(), pipe: writer, began: make(chan *http.Response)}
	began := s.began
	start(func() {
		defer cancel()
		handler.ServeHTTP(s, req.WithContext(ctx))
		s.Flush()
	})
	response := <-began
	response.Body = body{reader, cancel}
	return response
}

// stream is a response writer whose recorder keeps only the status and the header.
type stream struct {
	*httptest.ResponseRecorder
	began   chan *http.Response // nil once the header is sent
	pending bytes.Buffer
	pipe    *io.PipeWriter
}

// Write never fails: a handler learns from its context that the reader has gone.
func (s *stream) Write(data []byte) (int, error) {
	const mostPending = 64 << 10
	if s.pending.Write(data); s.pending.Len() > mostPending {
		s.Flush()
	}
	return len(data), nil
}

func (s *stream) WriteString(text string) (int, error) {
	return s.Write([]byte(text))
}

func (s *stream) Flush() {
	if s.began != nil {
		s.began <- s.Result()
		s.began = nil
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
