package fake

import (
	"context"
	"io"
	"slices"
	"sync"
)

// HoldWatches keeps back the events of the watches that match, open or yet to be
// opened, so that informers go stale. After release they get all that they missed.
func (c *Cluster) HoldWatches(match Match) (release func()) {
	c.checkMatch(match)
	w, h := &c.watches, &hold{match, make(chan struct{})}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.holds = append(w.holds, h)
	return sync.OnceFunc(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.holds = slices.DeleteFunc(w.holds, func(other *hold) bool { return other == h })
		close(h.released)
	})
}

// CutWatches ends the open watches that match, as a lost connection does, and
// returns how many there were. Events that were being held are never delivered.
func (c *Cluster) CutWatches(match Match) (cut int) {
	c.checkMatch(match)
	w := &c.watches
	w.mu.Lock()
	defer w.mu.Unlock()
	for stream := range w.streams {
		if stream.ctx.Err() == nil && match.matches(stream.request) {
			stream.cancel()
			cut++
		}
	}
	return cut
}

type watches struct {
	mu      sync.Mutex
	holds   []*hold
	streams map[*watchStream]bool
}

type hold struct {
	match    Match
	released chan struct{}
}

// watchStream is the body of a watch's response.
type watchStream struct {
	watches *watches
	request *loggedRequest
	ctx     context.Context // ends when it is cut or closed
	cancel  context.CancelFunc
	body    io.ReadCloser
}

// open returns a stream that ends with either context, and has the values of the first.
func (w *watches) open(cluster, client context.Context, logged *loggedRequest) *watchStream {
	s := &watchStream{watches: w, request: logged}
	s.ctx, s.cancel = context.WithCancel(cluster)
	unlink := context.AfterFunc(client, s.cancel)

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.streams == nil {
		w.streams = map[*watchStream]bool{}
	}
	w.streams[s] = true
	context.AfterFunc(s.ctx, func() {
		unlink()
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.streams, s)
	})
	return s
}

// Read checks for a hold after reading, as one may have been added while the read blocked.
func (s *watchStream) Read(buffer []byte) (int, error) {
	n, err := s.body.Read(buffer)
	for n > 0 && s.ctx.Err() == nil {
		h := s.activeHold()
		if h == nil {
			return n, err
		}
		select {
		case <-h.released:
		case <-s.ctx.Done():
		}
	}
	if s.ctx.Err() != nil {
		return 0, io.EOF
	}
	return n, err
}

func (s *watchStream) activeHold() *hold {
	s.watches.mu.Lock()
	defer s.watches.mu.Unlock()
	for _, h := range s.watches.holds {
		if h.match.matches(s.request) {
			return h
		}
	}
	return nil
}

func (s *watchStream) Close() error {
	s.cancel()
	return s.body.Close()
}
