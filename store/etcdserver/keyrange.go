package etcdserver

import (
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// keyRange is the keys in scope from start on.
type keyRange struct {
	scope mvcc.Scope
	start string
}

// rangeOf reads etcd's notation: no end for one key, "\x00" for every key from there on, and otherwise [key, end).
func rangeOf(key, end []byte) keyRange {
	start, stop := bound(key), bound(end)
	switch stop {
	case "":
		return keyRange{mvcc.Scope{Key: start, Single: true}, start}
	case "\x00":
		return keyRange{mvcc.Scope{}, start}
	}
	shared := 0
	for shared < min(len(start), len(stop)) && start[shared] == stop[shared] {
		shared++
	}
	// The end of a prefix is that prefix with its last byte raised by one.
	if shared < len(start) && shared == len(stop)-1 && int(start[shared])+1 == int(stop[shared]) {
		return keyRange{mvcc.Scope{Key: start[:shared+1]}, start}
	}
	return keyRange{mvcc.Scope{Key: start[:shared], End: stop}, start}
}

// bound cuts a key that is longer than any stored one, which leaves its order among those as it is.
func bound(key []byte) string {
	return string(key[:min(len(key), mvcc.MaxKeyBytes+1)])
}

// keyValue shares the record's value.
func keyValue(r *record.Record) *mvccpb.KeyValue {
	lineage := r.LineageOrImplied()
	return &mvccpb.KeyValue{
		Key: []byte(r.Key), Value: r.Value, ModRevision: r.Rev,
		CreateRevision: lineage.CreateRev, Version: lineage.Version, Lease: lineage.Lease,
	}
}
