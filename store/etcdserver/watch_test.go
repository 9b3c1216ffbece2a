package etcdserver_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/etcdserver"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

func TestProgressIsAnsweredAndNeverOvertakesAnEvent(t *testing.T) {
	s := serve(t, inMemory(t, store.WithRing(8, 1<<20)), etcdserver.Config{}) // which the watcher falls off
	w := s.rawWatch()
	busy, quiet := w.create(under("/busy/")).WatchId, w.create(under("/quiet/")).WatchId
	defer s.keepWriting("/busy/")()

	next := int64(2) // every revision is an event of the busy watcher
	for range 200 {
		asked := s.head()
		require.NoError(t, w.requestProgress())
		for answered := map[int64]bool{}; !answered[busy] || !answered[quiet]; {
			response := must(w.Recv())
			for _, event := range response.Events {
				require.Equal(t, next, event.Kv.ModRevision)
				next++
			}
			if len(response.Events) > 0 {
				continue
			}
			answered[response.WatchId] = true
			require.GreaterOrEqual(t, response.Header.Revision, asked)
			if response.WatchId == busy {
				require.Equal(t, next-1, response.Header.Revision)
			}
		}
	}
}

func TestOnlyAQuietWatcherThatAskedHearsOfProgress(t *testing.T) {
	clock := testingclock.NewFakeClock(time.Now())
	s := serve(t, inMemory(t, store.WithClock(clock)), etcdserver.Config{ProgressInterval: time.Second})
	w := s.rawWatch()
	w.create(&pb.WatchCreateRequest{Key: []byte("did not ask")})
	w.create(&pb.WatchCreateRequest{Key: []byte("in the future"), ProgressNotify: true, StartRevision: 100})
	w.create(&pb.WatchCreateRequest{Key: []byte("busy"), ProgressNotify: true})
	quiet := w.create(&pb.WatchCreateRequest{Key: []byte("quiet"), ProgressNotify: true}).WatchId

	for range 3 {
		rev := s.put("busy", "")
		require.Len(t, must(w.Recv()).Events, 1)
		require.Eventually(t, func() bool { return clock.Waiters() == 2+3 }, patience, pollInterval)
		clock.Step(time.Second)
		progress := must(w.Recv())
		require.Equal(t, []int64{quiet, rev}, []int64{progress.WatchId, progress.Header.Revision})
		require.Eventually(t, func() bool { return clock.Waiters() == 2+3 }, patience, pollInterval)
	}
}

func TestNoResponseIsLargerThanARequestMayBe(t *testing.T) {
	const limit = 100_000
	s := serve(t, inMemory(t), etcdserver.Config{MaxRequestBytes: limit})
	for range 40 {
		s.put("a", strings.Repeat("x", 20_000))
	}
	w := s.rawWatch()
	w.create(&pb.WatchCreateRequest{Key: []byte("a"), StartRevision: 2, PrevKv: true, Fragment: true})
	for events := 0; events < 40; {
		response := must(w.Recv())
		assert.LessOrEqual(t, proto.Size(response), limit)
		assert.Equal(t, int64(events+2), response.Events[0].Kv.ModRevision)
		events += len(response.Events)
	}
}

func TestAStalledClientDelaysNobodyAndLosesNothing(t *testing.T) {
	const puts = 400
	db := onDisk(t, t.TempDir(), store.WithRing(16, 1<<20))
	s := serve(t, db, etcdserver.Config{})
	s.put("/a/first", `{"kind":"A","metadata":{"name":"first"}}`)
	stalled, prompt := s.rawWatch(), s.rawWatch() // on one connection
	stalled.create(under("/a/"))
	prompt.create(under("/a/"))
	for i := range puts { // far more than gRPC buffers
		rev := s.put(fmt.Sprint("/a/", i%10), strings.Repeat("x", 100_000))
		require.Equal(t, rev, must(prompt.Recv()).Events[0].Kv.ModRevision)
	}
	assert.Positive(t, storetest.Inside(db).Measurements().Resources["/a/"].WatchLag)

	for next := int64(3); next < puts+3; {
		for _, event := range must(stalled.Recv()).Events {
			require.Equal(t, next, event.Kv.ModRevision)
			next++
		}
	}
	assert.Positive(t, storetest.Inside(db).Stats().RingMisses)
}

func TestACompactionEndsOnlyTheWatcherThatItOvertakes(t *testing.T) {
	s := serve(t, inMemory(t, store.WithRing(4, 1<<20)), etcdserver.Config{})
	w := s.rawWatch()
	slow, quiet := w.create(under("/a/")).WatchId, w.create(under("/b/")).WatchId
	var floor int64
	for range 300 {
		floor = s.put("/a/1", strings.Repeat("x", 100_000))
	}
	must(s.Compact(t.Context(), floor))

	response := must(w.Recv())
	for next := int64(2); !response.Canceled; response = must(w.Recv()) {
		require.Equal(t, next, response.Events[0].Kv.ModRevision)
		next += int64(len(response.Events))
	}
	assert.Equal(t, []int64{slow, floor}, []int64{response.WatchId, response.CompactRevision})
	s.put("/b/1", "")
	assert.Equal(t, quiet, must(w.Recv()).WatchId)
}

func TestWatchersAreBoundedAndCounted(t *testing.T) {
	tier.SkipIfShort(t)
	const limit = 65536
	db := inMemory(t)
	s := serve(t, db, etcdserver.Config{})
	w := s.rawWatch()
	go func() {
		for range limit {
			assert.NoError(t, w.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: under("/a/")}}))
		}
	}()
	for range limit {
		require.False(t, must(w.Recv()).Canceled)
	}
	other := s.rawWatch()
	assert.Contains(t, other.create(under("/a/")).CancelReason, "65536 watchers, which is the limit")
	assert.EqualValues(t, limit, db.Stats().Watchers)

	require.NoError(t, w.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CancelRequest{CancelRequest: &pb.WatchCancelRequest{WatchId: 1}}}))
	require.True(t, must(w.Recv()).Canceled)
	assert.False(t, other.create(under("/a/")).Canceled)

	_ = s.Close()
	assert.Eventually(t, func() bool { return db.Stats().Watchers == 0 }, patience, pollInterval)
}

func TestAWatchGoesOnAcrossARestart(t *testing.T) {
	dir := t.TempDir()
	db := onDisk(t, dir)
	s := serve(t, db, etcdserver.Config{})
	events := s.Watch(t.Context(), "a", clientv3.WithPrevKV())
	s.put("a", "1")
	require.True(t, (<-events).Events[0].IsCreate())
	require.NoError(t, s.stop())
	require.NoError(t, db.Close())

	db = onDisk(t, dir)
	serve(t, db, etcdserver.Config{}).put("a", "2") // at another socket, so it is missed
	serveAt(t, db, s.socket, etcdserver.Config{})
	event := (<-events).Events[0]
	assert.Equal(t, []string{"a=1 created 2 modified 2 version 1", "a=2 created 2 modified 3 version 2"}, []string{describe(event.PrevKv), describe(event.Kv)})
}
