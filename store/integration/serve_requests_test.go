package integration

import (
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// The random requests of the differential test. Some are invalid on purpose.

func pick[T any](d *differential, choices ...T) T {
	return choices[d.IntN(len(choices))]
}

// chance is true one time in n.
func (d *differential) chance(n int) bool {
	return d.IntN(n) == 0
}

func (d *differential) key() []byte {
	if d.chance(100) {
		return nil
	}
	return []byte(pick(d, "\x00", "/", "/a", "/a/", "/a/1", "/a/1\x00", "/a/2", "/a/b/1", "/a/b/2", "/a0", "/b/1", "/b/\xff", "c", "\xff"))
}

func (d *differential) rangeEnd() []byte {
	return pick(d, nil, []byte{0}, []byte("/a0"), []byte("/a/b0"), []byte("0"), d.key())
}

// value is unique, so that a sort has no ties.
func (d *differential) value() []byte {
	d.values++
	return fmt.Append(nil, d.IntN(10), "-", d.values)
}

func (d *differential) revision() int64 {
	return pick(d, 0, d.head, d.head+1, d.floor, d.floor-1, d.Int64N(d.head+1), d.head-d.Int64N(min(d.head, 20)))
}

func (d *differential) lease() int64 {
	return pick[int64](d, 0, 0, 0, 0, -1, 1, 2, 3)
}

func (d *differential) putRequest() *pb.PutRequest {
	request := &pb.PutRequest{Key: d.key(), Value: d.value(), Lease: d.lease(), PrevKv: d.chance(2), IgnoreLease: d.chance(8)}
	if d.chance(8) {
		request.IgnoreValue, request.Value = true, pick(d, nil, nil, nil, request.Value)
	}
	return request
}

func (d *differential) rangeRequest() *pb.RangeRequest {
	request := &pb.RangeRequest{
		Key: d.key(), RangeEnd: d.rangeEnd(), Revision: pick(d, 0, 0, 0, -1, d.revision(), d.revision(), d.revision()), Limit: pick[int64](d, 0, 0, -1, 1, 2, 5),
		KeysOnly: d.chance(4), CountOnly: d.chance(8), Serializable: d.chance(4),
	}
	if d.chance(3) { // not by version, as etcd leaves the order of ties to chance
		request.SortTarget = pick(d, pb.RangeRequest_KEY, pb.RangeRequest_CREATE, pb.RangeRequest_MOD, pb.RangeRequest_VALUE, 9)
		request.SortOrder = pb.RangeRequest_SortOrder(d.IntN(3))
	}
	if d.chance(5) {
		*pick(d, &request.MinModRevision, &request.MaxModRevision, &request.MinCreateRevision, &request.MaxCreateRevision) = d.revision()
	}
	return request
}

func (d *differential) txnRequest() *pb.TxnRequest {
	request := &pb.TxnRequest{Success: d.branch(), Failure: d.branch()}
	for range d.IntN(3) {
		request.Compare = append(request.Compare, d.comparison())
	}
	return request
}

func (d *differential) comparison() *pb.Compare {
	c := pick(d,
		&pb.Compare{Target: pb.Compare_MOD, TargetUnion: &pb.Compare_ModRevision{ModRevision: d.revision()}},
		&pb.Compare{Target: pb.Compare_CREATE, TargetUnion: &pb.Compare_CreateRevision{CreateRevision: d.revision()}},
		&pb.Compare{Target: pb.Compare_VERSION, TargetUnion: &pb.Compare_Version{Version: d.Int64N(4)}},
		&pb.Compare{Target: pb.Compare_LEASE, TargetUnion: &pb.Compare_Lease{Lease: d.lease()}},
		&pb.Compare{Target: pb.Compare_VALUE, TargetUnion: &pb.Compare_Value{Value: d.value()}},
		&pb.Compare{Target: pb.Compare_MOD})
	c.Key, c.Result = d.key(), pb.Compare_CompareResult(d.IntN(4))
	return c
}

// branch has up to one write, with reads before and after it.
func (d *differential) branch() (ops []*pb.RequestOp) {
	for range d.IntN(3) {
		ops = append(ops, &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: d.rangeRequest()}})
	}
	switch d.IntN(4) {
	case 0, 1:
		ops = append(ops, &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: d.putRequest()}})
	case 2:
		ops = append(ops, &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: d.key(), PrevKv: d.chance(2)}}})
	}
	d.Shuffle(len(ops), func(i, j int) { ops[i], ops[j] = ops[j], ops[i] })
	return ops
}
