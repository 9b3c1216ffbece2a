package etcd

import (
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/logbook/logbook/store/internal/base/record"
)

// The keys under the prefix. docs/format.md gives the values.
const (
	headName   = "head"
	recordsDir = "records/"
	metaDir    = "meta/"
	turnsDir   = "turns/"
)

func (c Config) headKey() string {
	return c.Prefix + headName
}

func (c Config) recordKey(rev int64) string {
	return fmt.Sprintf("%s%s%016x", c.Prefix, recordsDir, rev)
}

// writesOf returns the operations that store the contents of g.
func (c Config) writesOf(g *record.Group) []clientv3.Op {
	ops := make([]clientv3.Op, 0, len(g.Records)+len(g.Meta))
	var buffer []byte
	for _, r := range g.Records {
		buffer = r.AppendTo(buffer[:0])
		ops = append(ops, clientv3.OpPut(c.recordKey(r.Rev), string(buffer)))
	}
	for _, m := range lastWrites(g.Meta) {
		key := c.Prefix + metaDir + m.Key
		if len(m.Value) == 0 {
			ops = append(ops, clientv3.OpDelete(key))
		} else {
			ops = append(ops, clientv3.OpPut(key, string(record.Meta{Value: m.Value}.AppendTo(nil))))
		}
	}
	return nest(ops)
}

// lastWrites returns the last write of each key, as etcd refuses two in one transaction.
func lastWrites(writes []record.Meta) (last []record.Meta) {
	seen := map[string]bool{}
	for _, m := range slices.Backward(writes) {
		if !seen[m.Key] {
			seen[m.Key] = true
			last = append(last, m)
		}
	}
	return last
}

func countDeletions(writes []record.Meta) (count int) {
	for _, m := range writes {
		if len(m.Value) == 0 {
			count++
		}
	}
	return count
}

// nest fits any number of operations in one transaction. etcd's limit, 128 by
// default, is on the sum of the lengths of the lists that enclose one another.
func nest(ops []clientv3.Op) []clientv3.Op {
	const width = 30 // four levels, and the head and the turn, make 122
	for len(ops) > width {
		var outer []clientv3.Op
		for inner := range slices.Chunk(ops, width) {
			outer = append(outer, clientv3.OpTxn(nil, inner, nil))
		}
		ops = outer
	}
	return ops
}

func (c Config) decodeRecord(kv *mvccpb.KeyValue) (*record.Record, error) {
	r, err := record.Decode(kv.Value)
	if err != nil || c.recordKey(r.Rev) != string(kv.Key) {
		return nil, damaged(string(kv.Key), "it is not the record of that revision")
	}
	return r, nil
}

func (c Config) decodeMeta(kv *mvccpb.KeyValue) (record.Meta, error) {
	m, err := record.DecodeMeta(kv.Value)
	if err != nil {
		return m, damaged(string(kv.Key), "it is not a metadata entry: %v", err)
	}
	m.Key = string(kv.Key[len(c.Prefix+metaDir):])
	return m, nil
}
