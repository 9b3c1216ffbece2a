package etcdserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/logbook/logbook/store/internal/base/notify"
)

// noWatcher is the ID in the answer to a request that made no watcher.
const noWatcher = -1

// watchStream is the watchers that share one gRPC stream. Each has a goroutine, which pulls
// its changes and sends them. So a client that does not read holds up only its own stream.
type watchStream struct {
	server *server
	stream pb.Watch_WatchServer
	fail   context.CancelCauseFunc // ends the stream
	// sending is held to send. A watcher reads its changes with it held too, so a stalled stream keeps only one batch.
	sending sync.Mutex

	// Only the handler's goroutine uses these.
	watchers map[int64]*watcher
	nextID   int64
}

func (s *server) Watch(stream pb.Watch_WatchServer) error {
	ctx, fail := context.WithCancelCause(stream.Context())
	defer fail(nil)
	defer context.AfterFunc(s.draining, func() { fail(rpctypes.ErrGRPCStopped) })()
	ws := &watchStream{server: s, stream: stream, fail: fail, watchers: map[int64]*watcher{}}
	defer func() {
		for id := range ws.watchers {
			ws.remove(id)
		}
	}()

	requests := make(chan *pb.WatchRequest)
	go ws.receive(ctx, requests) // only the end of the handler can interrupt a Recv
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case request := <-requests:
			if err := ws.handle(ctx, request); err != nil {
				fail(err)
			}
		}
	}
}

func (ws *watchStream) receive(ctx context.Context, requests chan<- *pb.WatchRequest) {
	for {
		request, err := ws.stream.Recv()
		if errors.Is(err, io.EOF) { // the client has no more to ask, and its watchers go on
			return
		}
		if err != nil {
			ws.fail(err)
			return
		}
		select {
		case requests <- request:
		case <-ctx.Done():
			return
		}
	}
}

func (ws *watchStream) handle(ctx context.Context, request *pb.WatchRequest) error {
	switch request := request.RequestUnion.(type) {
	case *pb.WatchRequest_CreateRequest:
		return ws.create(ctx, request.CreateRequest)
	case *pb.WatchRequest_CancelRequest:
		if id := request.CancelRequest.WatchId; ws.watchers[id] != nil {
			ws.remove(id)
			return ws.send(&pb.WatchResponse{Header: ws.server.header(ws.server.head()), WatchId: id, Canceled: true})
		}
	case *pb.WatchRequest_ProgressRequest:
		for _, w := range ws.watchers {
			w.progressRequested.Raise()
		}
	}
	return nil
}

func (ws *watchStream) create(ctx context.Context, request *pb.WatchCreateRequest) error {
	s := ws.server
	head, err := s.keys.Head(ctx)
	if err != nil {
		return err
	}
	if reason := ws.admit(request); reason != "" {
		return ws.send(&pb.WatchResponse{Header: s.header(head), WatchId: noWatcher, Created: true, Canceled: true, CancelReason: reason})
	}
	w := &watcher{
		stream: ws, id: ws.chooseID(request.WatchId), watchOptions: optionsOf(request, head),
		progressRequested: notify.NewSignal(), done: make(chan struct{}),
	}
	ctx, w.cancel = context.WithCancel(ctx)
	ws.watchers[w.id] = w
	s.keys.AddWatchers(1)

	err = ws.send(&pb.WatchResponse{Header: s.header(head), WatchId: w.id, Created: true})
	go func() {
		defer close(w.done)
		if err := w.run(ctx); err != nil && ctx.Err() == nil {
			ws.fail(err)
		}
	}()
	return err
}

// admit takes a slot for a new watcher, or returns why there can be none. But for the last, the reasons are etcd's.
func (ws *watchStream) admit(request *pb.WatchCreateRequest) (refusal string) {
	if len(request.Key) == 0 {
		request.Key = []byte{0}
	}
	isBounded := len(request.RangeEnd) > 0 && !bytes.Equal(request.RangeEnd, []byte{0})
	switch {
	case request.StartRevision < 0:
		return rpctypes.ErrCompacted.Error()
	case isBounded && bytes.Compare(request.Key, request.RangeEnd) >= 0:
		return "mvcc: watcher range is empty"
	case request.WatchId != 0 && ws.watchers[request.WatchId] != nil:
		return "mvcc: duplicate watch ID provided on the WatchStream"
	case !ws.server.watcherSlots.TryAcquire(1):
		return fmt.Sprintf("logbook: there are %d watchers, which is the limit", maxWatchers)
	}
	return ""
}

func (ws *watchStream) chooseID(wanted int64) int64 {
	if wanted != 0 {
		return wanted
	}
	for ws.watchers[ws.nextID] != nil {
		ws.nextID++
	}
	ws.nextID++
	return ws.nextID - 1
}

// remove returns once the watcher can send no more.
func (ws *watchStream) remove(id int64) {
	w := ws.watchers[id]
	w.cancel()
	<-w.done
	delete(ws.watchers, id)
	ws.server.watcherSlots.Release(1)
	ws.server.keys.AddWatchers(-1)
}

func (ws *watchStream) send(response *pb.WatchResponse) error {
	ws.sending.Lock()
	defer ws.sending.Unlock()
	return ws.stream.Send(response)
}
