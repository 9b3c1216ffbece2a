package etcdserver

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/base/histogram"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// readTries bounds how often a read of the head starts again, because a compaction overtook it.
const readTries = 10

func (s *server) Range(ctx context.Context, request *pb.RangeRequest) (*pb.RangeResponse, error) {
	if err := checkRange(request); err != nil {
		return nil, err
	}
	defer s.timeRead(request).Stop()
	for try := 1; ; try++ {
		head, err := s.headFor(ctx, request)
		if err != nil {
			return nil, err
		}
		response, err := s.read(ctx, request, head)
		if err == nil {
			response.Header = s.header(head)
			err = checkResponseSize(sizeOf(response))
		}
		if err == nil || !apierrors.IsResourceExpired(err) || request.Revision > 0 || try == readTries {
			return response, err
		}
	}
}

// RangeStream sends the keys in chunks. The last chunk also has the header and the count.
func (s *server) RangeStream(request *pb.RangeRequest, stream pb.KV_RangeStreamServer) error {
	const chunkBytes = 256 << 10
	if err := checkRange(request); err != nil {
		return err
	}
	if needsEveryKey(request) || request.SortTarget != pb.RangeRequest_KEY {
		return unimplemented("as on etcd, RangeStream neither sorts nor filters by revision")
	}
	defer s.timeRead(request).Stop()
	head, err := s.headFor(stream.Context(), request)
	if err != nil {
		return err
	}
	chunk, size := &pb.RangeResponse{}, 0
	count, more, err := s.scan(stream.Context(), request, head, request.Limit, func(kv *mvccpb.KeyValue) (err error) {
		if size >= chunkBytes {
			err = stream.Send(&pb.RangeStreamResponse{RangeResponse: chunk})
			chunk, size = &pb.RangeResponse{}, 0
		}
		trim(kv, request)
		chunk.Kvs, size = append(chunk.Kvs, kv), size+len(kv.Key)+len(kv.Value)
		return err
	})
	if err != nil {
		return err
	}
	chunk.Header, chunk.Count, chunk.More = s.header(head), count, more
	return stream.Send(&pb.RangeStreamResponse{RangeResponse: chunk})
}

func (s *server) timeRead(request *pb.RangeRequest) histogram.Timer {
	if len(request.RangeEnd) == 0 {
		return s.store.TimeGet()
	}
	return s.store.TimeList()
}

// headFor returns the head, if the request's revision can be read.
func (s *server) headFor(ctx context.Context, request *pb.RangeRequest) (int64, error) {
	head, err := s.keys.Head(ctx)
	if err != nil {
		return 0, err
	}
	return head, s.checkRevision(max(request.Revision, 0), head) // only a transaction minds a negative one
}

// read answers a request, but for the header, as it would have been answered when the store was at head.
func (s *server) read(ctx context.Context, request *pb.RangeRequest, head int64) (*pb.RangeResponse, error) {
	limit := request.Limit
	switch {
	case needsEveryKey(request):
		limit = 0
	case request.SortTarget != pb.RangeRequest_KEY && limit > 0 && limit < math.MaxInt64:
		limit++ // given a target and no order, etcd sorts just these
	}
	var kvs []*mvccpb.KeyValue
	count, more, err := s.scan(ctx, request, head, limit, func(kv *mvccpb.KeyValue) error {
		if passesFilters(kv, request) {
			kvs = append(kvs, kv)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	sort(kvs, request)
	if request.Limit > 0 && int64(len(kvs)) > request.Limit {
		kvs, more = kvs[:request.Limit], true
	}
	for _, kv := range kvs {
		trim(kv, request)
	}
	return &pb.RangeResponse{Kvs: kvs, Count: count, More: more}, nil
}

// sizeOf is about the encoded size of a response. Until it is encoded, it shares its values with the store.
func sizeOf(response *pb.RangeResponse) (size int64) {
	const overhead = 48
	for _, kv := range response.Kvs {
		size += int64(len(kv.Key) + len(kv.Value) + overhead)
	}
	return size
}

// checkResponseSize refuses what gRPC would refuse, before that has taken the memory to encode it.
func checkResponseSize(size int64) error {
	if size > math.MaxInt32 {
		return status.Error(codes.ResourceExhausted, "logbook: the response would be larger than 2 GiB: read in pages")
	}
	return nil
}

// scan visits the first keys of a request's range, or with no positive limit all of them.
// It returns how many the range has, and whether that is more than the limit.
func (s *server) scan(
	ctx context.Context, request *pb.RangeRequest, head, limit int64, visit func(*mvccpb.KeyValue) error,
) (count int64, more bool, err error) {
	keys := rangeOf(request.Key, request.RangeEnd)
	snapshot := mvcc.Snapshot{Scope: keys.scope, Rev: cmp.Or(max(request.Revision, 0), head), Size: -1}
	if request.CountOnly {
		count, err = s.keys.Remaining(ctx, snapshot, keys.start, keys.start, 0)
		return count, false, err
	}
	want, last := 0, ""
	if 0 < limit && limit < math.MaxInt32 {
		want = int(limit) + 1 // one more tells whether there is a next page
	}
	for r, err := range s.keys.Scan(ctx, keys.scope, keys.start, snapshot.Rev, want) {
		if err != nil {
			return 0, false, err
		}
		if limit > 0 && count == limit {
			remaining, err := s.keys.Remaining(ctx, snapshot, keys.start, last+"\x00", count)
			return count + remaining, true, err
		}
		if err := visit(keyValue(r)); err != nil {
			return 0, false, err
		}
		count, last = count+1, r.Key
	}
	return count, false, nil
}

// needsEveryKey reports whether the limit applies only after the whole range has been sorted or filtered.
func needsEveryKey(r *pb.RangeRequest) bool {
	inKeyOrder := r.SortOrder == pb.RangeRequest_NONE || r.SortOrder == pb.RangeRequest_ASCEND && r.SortTarget == pb.RangeRequest_KEY
	return !inKeyOrder || r.MinModRevision != 0 || r.MaxModRevision != 0 || r.MinCreateRevision != 0 || r.MaxCreateRevision != 0
}

func passesFilters(kv *mvccpb.KeyValue, r *pb.RangeRequest) bool {
	within := func(rev, least, most int64) bool { return rev >= least && (most == 0 || rev <= most) }
	return within(kv.ModRevision, r.MinModRevision, r.MaxModRevision) && within(kv.CreateRevision, r.MinCreateRevision, r.MaxCreateRevision)
}

// sort takes keys that are in ascending order.
func sort(kvs []*mvccpb.KeyValue, r *pb.RangeRequest) {
	if r.SortTarget != pb.RangeRequest_KEY {
		slices.SortStableFunc(kvs, func(a, b *mvccpb.KeyValue) int {
			switch r.SortTarget {
			case pb.RangeRequest_VERSION:
				return cmp.Compare(a.Version, b.Version)
			case pb.RangeRequest_CREATE:
				return cmp.Compare(a.CreateRevision, b.CreateRevision)
			case pb.RangeRequest_MOD:
				return cmp.Compare(a.ModRevision, b.ModRevision)
			}
			return bytes.Compare(a.Value, b.Value)
		})
	}
	if r.SortOrder == pb.RangeRequest_DESCEND {
		slices.Reverse(kvs)
	}
}

// trim drops what a request for keys only does not get. etcd knows the lease only if it had to read the value.
func trim(kv *mvccpb.KeyValue, r *pb.RangeRequest) {
	if !r.KeysOnly {
		return
	}
	kv.Value = nil
	if r.SortTarget != pb.RangeRequest_VALUE {
		kv.Lease = 0
	}
}
