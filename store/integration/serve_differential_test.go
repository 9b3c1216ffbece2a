package integration

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcdserver"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// serveDB returns a client of a server that runs until the test ends.
func serveDB(t *testing.T, db *store.DB) *clientv3.Client {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	served := make(chan error, 1)
	go func() { served <- etcdserver.Serve(t.Context(), db, listener, etcdserver.Config{}) }()
	t.Cleanup(func() { assert.NoError(t, <-served) })
	client := must(clientv3.New(clientv3.Config{Endpoints: []string{listener.Addr().String()}, Logger: zap.NewNop()}))
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestTheServerAnswersRandomCallsAsEtcdDoes(t *testing.T) {
	t.Parallel()
	for run := range tier.Pick(1, 4, 40) {
		t.Run(fmt.Sprint(run), func(t *testing.T) {
			t.Parallel()
			db := must(store.Open(t.TempDir(), store.WithRing(16, 1<<20)))
			storetest.Cleanup(t, db)
			d := &differential{
				t: t, Rand: rand.New(rand.NewPCG(tier.Seed(t), uint64(run))), head: 1, outcomes: map[string]int{},
				etcd: startEtcd(t, 1).client(t).ActiveConnection(), logbook: serveDB(t, db).ActiveConnection(),
			}
			for range tier.Pick(3, 6, 10) {
				d.round()
			}
			t.Log(d.outcomes)
			for _, outcome := range []string{"OK", "has been compacted", "future revision", "lease not found", "key not found", "events", "compacted watch"} {
				assert.Positive(t, d.count(outcome), "no call ended with %q", outcome)
			}
		})
	}
}

// differential sends the same calls to etcd and to Logbook, and compares every field of the answers.
type differential struct {
	*rand.Rand
	t             *testing.T
	etcd, logbook *grpc.ClientConn
	head, floor   int64
	values        int
	outcomes      map[string]int
}

func (d *differential) count(outcome string) (n int) {
	for text, times := range d.outcomes {
		if strings.Contains(text, outcome) {
			n += times
		}
	}
	return n
}

// round has watchers follow some calls as they are made, and others read them from history.
func (d *differential) round() {
	live := d.startWatchers(func() int64 { return pick(d, 0, d.head+1, d.head+2) })
	for range 300 {
		d.randomCall()
	}
	for range 2 { // so that every watcher has started
		d.put(&pb.PutRequest{Key: d.key(), Value: d.value()})
	}
	live()
	for range 3 {
		compareAnswers[pb.CompactionResponse](d, pb.KV_Compact_FullMethodName, d.compaction())
	}
	d.startWatchers(func() int64 { return min(d.head, pick(d, d.revision(), d.floor-1, d.floor, d.floor+1, d.head)) })()
}

func (d *differential) compaction() *pb.CompactionRequest {
	request := &pb.CompactionRequest{Revision: pick(d, d.floor, d.head+1, d.head-d.Int64N(40), d.head-d.Int64N(40)), Physical: true}
	if request.Revision <= d.head {
		d.floor = max(d.floor, request.Revision)
	}
	return request
}

func (d *differential) randomCall() {
	switch d.IntN(12) {
	case 0, 1, 2:
		d.put(d.putRequest())
	case 3, 4, 5:
		d.head = max(d.head, compareAnswers[pb.TxnResponse](d, pb.KV_Txn_FullMethodName, d.txnRequest()).GetHeader().GetRevision())
	case 6, 7, 8:
		compareAnswers[pb.RangeResponse](d, pb.KV_Range_FullMethodName, d.rangeRequest())
	case 9:
		d.rangeStream(d.rangeRequest())
	case 10:
		d.deleteRange(&pb.DeleteRangeRequest{Key: d.key(), RangeEnd: pick(d, nil, nil, d.rangeEnd()), PrevKv: d.chance(2)})
	case 11:
		compareAnswers[pb.LeaseGrantResponse](d, pb.Lease_LeaseGrant_FullMethodName, &pb.LeaseGrantRequest{ID: pick[int64](d, -1, 1, 2), TTL: pick[int64](d, 3600, 1e10)})
	}
}

func (d *differential) put(request *pb.PutRequest) {
	d.head = max(d.head, compareAnswers[pb.PutResponse](d, pb.KV_Put_FullMethodName, request).GetHeader().GetRevision())
}

// compareAnswers makes a call of both servers, and returns Logbook's answer.
func compareAnswers[R any, P interface {
	*R
	proto.Message
}](d *differential, method string, request proto.Message) P {
	want, got := P(new(R)), P(new(R))
	wantErr, gotErr := d.etcd.Invoke(d.t.Context(), method, request, want), d.logbook.Invoke(d.t.Context(), method, request, got)
	d.requireSame(request, want, got, wantErr, gotErr)
	return got
}

func (d *differential) requireSame(request, want, got proto.Message, wantErr, gotErr error) {
	describe := func(response proto.Message, err error) string {
		if err != nil {
			return err.Error()
		}
		if headed, ok := response.(interface{ GetHeader() *pb.ResponseHeader }); ok && headed.GetHeader() != nil {
			header := headed.GetHeader()
			header.ClusterId, header.MemberId, header.RaftTerm = 0, 0, 0 // which are each server's own
		}
		return prototext.Format(response)
	}
	if status.Code(wantErr) != codes.Unimplemented || status.Code(gotErr) != codes.Unimplemented { // each gives its own reason
		require.Equal(d.t, describe(want, wantErr), describe(got, gotErr), "%T %v", request, request)
	}
	d.outcomes[cmp.Or(status.Convert(wantErr).Message(), "OK")]++
}

// deleteRange holds Logbook to its one documented difference: it is as if etcd had deleted the keys one by one.
func (d *differential) deleteRange(request *pb.DeleteRangeRequest) {
	ctx, etcd := d.t.Context(), pb.NewKVClient(d.etcd)
	found, err := etcd.Range(ctx, &pb.RangeRequest{Key: request.Key, RangeEnd: request.RangeEnd})
	if err != nil || found.Count <= 1 {
		d.head = max(d.head, compareAnswers[pb.DeleteRangeResponse](d, pb.KV_DeleteRange_FullMethodName, request).GetHeader().GetRevision())
		return
	}
	want := &pb.DeleteRangeResponse{Deleted: found.Count}
	for _, kv := range found.Kvs {
		one := must(etcd.DeleteRange(ctx, &pb.DeleteRangeRequest{Key: kv.Key, PrevKv: request.PrevKv}))
		want.Header, want.PrevKvs, d.head = one.Header, append(want.PrevKvs, one.PrevKvs...), one.Header.Revision
	}
	got, err := pb.NewKVClient(d.logbook).DeleteRange(ctx, request)
	d.requireSame(request, want, got, nil, err)
}

// rangeStream compares the sum of the chunks, as each server chooses their size.
func (d *differential) rangeStream(request *pb.RangeRequest) {
	request.SortTarget, request.Limit = pb.RangeRequest_KEY, max(request.Limit, 0) // with others, etcd's answer depends on its chunks
	read := func(conn *grpc.ClientConn) (*pb.RangeResponse, error) {
		stream, whole := must(pb.NewKVClient(conn).RangeStream(d.t.Context(), request)), &pb.RangeResponse{}
		for {
			chunk, err := stream.Recv()
			if err == io.EOF { //nolint:errorlint // gRPC's end of stream
				return whole, nil
			} else if err != nil {
				return nil, err
			}
			proto.Merge(whole, chunk.RangeResponse)
		}
	}
	want, wantErr := read(d.etcd)
	got, gotErr := read(d.logbook)
	d.requireSame(request, want, got, wantErr, gotErr)
}

// startWatchers creates the same watchers on one stream of each server. finish compares all that they have had up to the head.
func (d *differential) startWatchers(start func() int64) (finish func()) {
	ctx, cancel := context.WithTimeout(d.t.Context(), patience)
	want, got := newWatchLog(ctx, d.etcd), newWatchLog(ctx, d.logbook)
	var requests []*pb.WatchCreateRequest
	for range 24 {
		request := &pb.WatchCreateRequest{
			Key: d.key(), RangeEnd: d.rangeEnd(), StartRevision: start(), PrevKv: d.chance(2), Fragment: d.chance(2), WatchId: pick[int64](d, 0, 0, 0, 3, 100),
			Filters: pick(d, nil, nil, nil, []pb.WatchCreateRequest_FilterType{pb.WatchCreateRequest_NOPUT}, []pb.WatchCreateRequest_FilterType{pb.WatchCreateRequest_NODELETE}),
		}
		requests = append(requests, request)
		require.Equal(d.t, want.create(request), got.create(request), "%v", request)
	}
	return func() {
		defer cancel()
		want.readThrough(d.head)
		got.readThrough(d.head)
		require.Equal(d.t, want.seen, got.seen, "%v", requests)
		for _, seen := range want.seen {
			if strings.HasPrefix(seen[0], "compacted") {
				d.outcomes["compacted watch"]++
			} else {
				d.outcomes["events"] += len(seen)
			}
		}
	}
}

// watchLog is what the watchers of one stream have been told, however it was split into responses.
type watchLog struct {
	stream    pb.Watch_WatchClient
	responses chan *pb.WatchResponse // closed when the stream ends
	seen      map[int64][]string     // by watcher
	through   map[int64]int64        // the progress of each open watcher
	compacted []int64                // the watchers that are yet to be cancelled
}

func newWatchLog(ctx context.Context, conn *grpc.ClientConn) *watchLog {
	l := &watchLog{stream: must(pb.NewWatchClient(conn).Watch(ctx)), responses: make(chan *pb.WatchResponse, 1<<14), seen: map[int64][]string{}, through: map[int64]int64{}}
	go func() {
		defer close(l.responses)
		for response, err := l.stream.Recv(); err == nil; response, err = l.stream.Recv() {
			l.responses <- response
		}
	}()
	return l
}

func (l *watchLog) send(request *pb.WatchRequest) {
	must(0, l.stream.Send(request))
}

func (l *watchLog) create(request *pb.WatchCreateRequest) (answer string) {
	l.send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: request}})
	for r := range l.responses {
		l.note(r)
		if r.Created {
			return fmt.Sprint(r.WatchId, r.Header.Revision, r.Canceled, r.CancelReason)
		}
	}
	panic("the stream has ended")
}

// readThrough keeps asking for progress, as etcd ignores that while any watcher is behind or has been compacted.
func (l *watchLog) readThrough(head int64) {
	ask := time.NewTicker(20 * time.Millisecond)
	defer ask.Stop()
	for len(l.through) > 0 && slices.Min(slices.Collect(maps.Values(l.through))) < head {
		select {
		case r := <-l.responses:
			l.note(r) // which panics if the stream has ended
		case <-ask.C:
			for _, id := range l.compacted {
				l.send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CancelRequest{CancelRequest: &pb.WatchCancelRequest{WatchId: id}}})
			}
			l.compacted = nil
			l.send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}})
		}
	}
}

func (l *watchLog) note(r *pb.WatchResponse) {
	switch {
	case r.Created && !r.Canceled:
		l.through[r.WatchId] = 0
	case r.CompactRevision != 0:
		l.seen[r.WatchId] = append(l.seen[r.WatchId], fmt.Sprint("compacted at ", r.CompactRevision, " ", r.Canceled))
		l.compacted = append(l.compacted, r.WatchId)
		delete(l.through, r.WatchId)
	case len(r.Events) == 0 && !r.Canceled:
		for id := range l.through {
			if r.WatchId == id || r.WatchId == clientv3.InvalidWatchID {
				l.through[id] = r.Header.Revision
			}
		}
	}
	for _, event := range r.Events {
		l.seen[r.WatchId] = append(l.seen[r.WatchId], prototext.Format(event))
	}
}
