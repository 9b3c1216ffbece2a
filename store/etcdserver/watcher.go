package etcdserver

import (
	"context"
	"runtime"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/notify"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// watcher follows one range of keys. Its goroutine sends both its events and its
// progress, so a progress notification cannot overtake an event.
type watcher struct {
	stream            *watchStream
	id                int64
	progressRequested notify.Signal
	cancel            context.CancelFunc
	done              chan struct{}

	watchOptions
	feed       *mvcc.Feed
	oldestRead int64 // when it began; what a change at that revision replaced has been compacted
	isQuiet    bool  // it has had no event in this interval
}

// watchOptions is what a watcher needs of its request, which may be large.
type watchOptions struct {
	keys                   keyRange
	start                  int64 // the first revision that it wants
	prevKV, progressNotify bool
	noPuts, noDeletes      bool
}

func optionsOf(request *pb.WatchCreateRequest, head int64) watchOptions {
	o := watchOptions{keys: rangeOf(request.Key, request.RangeEnd), start: request.StartRevision, prevKV: request.PrevKv, progressNotify: request.ProgressNotify}
	if o.start == 0 {
		o.start = head + 1
	}
	for _, filter := range request.Filters {
		o.noPuts = o.noPuts || filter == pb.WatchCreateRequest_NOPUT
		o.noDeletes = o.noDeletes || filter == pb.WatchCreateRequest_NODELETE
	}
	return o
}

// run returns an error that is to end the whole stream. A compaction ends only this watcher.
func (w *watcher) run(ctx context.Context) error {
	s := w.stream.server
	err := w.follow(ctx)
	if !apierrors.IsResourceExpired(err) {
		return err
	}
	b, err := s.bounds()
	if err != nil {
		return err
	}
	return w.stream.send(&pb.WatchResponse{Header: s.header(0), WatchId: w.id, Canceled: true, CompactRevision: b.oldestChange})
}

func (w *watcher) follow(ctx context.Context) error {
	s := w.stream.server
	b, err := s.bounds()
	if err != nil {
		return err
	}
	if w.start < b.oldestChange {
		return errs.Expired(w.start, b.oldestChange)
	}
	w.oldestRead, w.isQuiet = b.oldestRead, true
	w.feed = s.keyspace.Follow(w.keys.scope, max(w.start-1, record.FirstRev))
	defer w.feed.Close()

	for interval := w.nextInterval(); err == nil; {
		select {
		case <-ctx.Done():
			return nil
		case <-w.feed.Ready():
			err = w.sendEvents(ctx)
		case <-w.progressRequested:
			err = w.sendProgress(ctx)
		case <-interval:
			if w.isQuiet {
				err = w.sendProgress(ctx)
			}
			interval, w.isQuiet = w.nextInterval(), true
		}
	}
	return err
}

// nextInterval returns nil if the watcher wants no progress unasked.
func (w *watcher) nextInterval() <-chan time.Time {
	if !w.progressNotify {
		return nil
	}
	return w.stream.server.tasks.After(w.stream.server.config.ProgressInterval)
}

// sendProgress first sends every event up to the head.
func (w *watcher) sendProgress(ctx context.Context) error {
	s := w.stream.server
	// The head is committed, so it is on the ring or about to be: there is nothing to wait for.
	for head := s.head(); w.feed.Progress() < head; runtime.Gosched() {
		if err := w.sendEvents(ctx); err != nil {
			return err
		}
	}
	through := w.feed.Progress()
	if through > s.head() { // it starts in the future
		return nil
	}
	return w.stream.send(&pb.WatchResponse{Header: s.header(through), WatchId: w.id})
}

// sendEvents sends the feed's next changes. No two share a revision, so they can be split among
// responses anywhere. Each is kept small, and so none has to be cut into fragments.
func (w *watcher) sendEvents(ctx context.Context) error {
	w.stream.sending.Lock()
	defer w.stream.sending.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	changes, err := w.feed.Read(ctx)
	for len(changes) > 0 && err == nil {
		var events []*mvccpb.Event
		events, changes = w.takeEvents(changes)
		if len(events) > 0 {
			w.isQuiet = false
			last := events[len(events)-1].Kv.ModRevision
			err = w.stream.stream.Send(&pb.WatchResponse{Header: w.stream.server.header(last), WatchId: w.id, Events: events})
		}
	}
	return err
}

// takeEvents returns the events of one response, and the changes that are left.
func (w *watcher) takeEvents(changes []mvcc.Change) (events []*mvccpb.Event, left []mvcc.Change) {
	const eventOverhead = 128
	room := w.stream.server.config.MaxRequestBytes
	for i, c := range changes {
		if c.Key < w.keys.start || c.Deleted && w.noDeletes || !c.Deleted && w.noPuts {
			continue
		}
		event := w.eventOf(c)
		room -= eventOverhead + 2*len(c.Key) + len(c.Value) + len(event.GetPrevKv().GetValue())
		if room < 0 && len(events) > 0 {
			return events, changes[i:]
		}
		events = append(events, event)
	}
	return events, nil
}

func (w *watcher) eventOf(c mvcc.Change) *mvccpb.Event {
	event := &mvccpb.Event{}
	if c.Deleted {
		event.Type, event.Kv = mvccpb.Event_DELETE, &mvccpb.KeyValue{Key: []byte(c.Key), ModRevision: c.Rev}
	} else {
		event.Kv = keyValue(c.Record)
	}
	if w.prevKV && c.Prev != nil && c.Rev > w.oldestRead {
		event.PrevKv = keyValue(c.Prev)
	}
	return event
}
