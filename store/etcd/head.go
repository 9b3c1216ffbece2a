package etcd

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io/fs"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/invariant"
	"github.com/logbook/logbook/store/internal/base/record"
)

// head says where the log stands. Each append compares it and replaces it.
type head struct {
	Format   uint32 `json:"format"`
	Database string `json:"database"`
	// Group is random. It tells a replica whether the append was its own.
	Group string `json:"group"`
	// Parent is the group before, and Digest a running checksum of the records appended.
	// They reveal a log that was rolled back and then continued differently.
	Parent string `json:"parent"`
	Digest uint32 `json:"digest"`

	Sequence uint64 `json:"sequence"`
	Revision int64  `json:"revision"`
	Floor    int64  `json:"floor"`
	// MetaDeletions counts the metadata entries that the group deleted. Older versions of etcd leave
	// deletions out of a watch, with no error, if they have compacted at that very revision.
	MetaDeletions int `json:"metaDeletions,omitempty"`
	// Restoring says that the keys are not all there yet.
	Restoring bool `json:"restoring,omitempty"`

	encoded string // as on etcd, which is what an append compares
}

func newHead(state record.State, format uint32) head {
	return head{Format: format, Database: rand.Text()}.next(&record.Group{State: state})
}

func (h head) next(g *record.Group) head {
	h.Group, h.Parent, h.Digest = rand.Text(), h.Group, h.digestAfter(g.Records)
	h.Sequence, h.Revision, h.Floor = g.Seq, g.Head, g.Floor
	h.Format = max(h.Format, record.FormatOf(slices.Values(g.Meta)))
	h.MetaDeletions = countDeletions(lastWrites(g.Meta))
	encoded, err := json.Marshal(h)
	invariant.NoError(err, "strings, numbers and booleans always marshal")
	h.encoded = string(encoded)
	return h
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (h head) digestAfter(records []*record.Record) uint32 {
	var buffer []byte
	for _, r := range records {
		buffer = r.AppendTo(buffer[:0])
		h.Digest = crc32.Update(h.Digest, castagnoli, buffer)
	}
	return h.Digest
}

func (h head) state() record.State {
	return record.State{Seq: h.Sequence, Head: h.Revision, Floor: h.Floor}
}

func (c Config) putHead(h head) clientv3.Op {
	return clientv3.OpPut(c.headKey(), h.encoded)
}

func (c Config) ifHeadIs(h head) []clientv3.Cmp {
	return []clientv3.Cmp{clientv3.Compare(clientv3.Value(c.headKey()), "=", h.encoded)}
}

func (c Config) decodeHead(value []byte) (h head, err error) {
	err = json.Unmarshal(value, &h)
	h.encoded = string(value)
	switch {
	case h.Format > record.Format2:
		return h, errs.NewerFormat(c.headKey(), h.Format, record.Format2)
	case err != nil || h.Format == 0 || h.Floor < record.FirstRev || h.Floor > h.Revision:
		return h, damaged(c.headKey(), "it is not the head of a Logbook database")
	}
	return h, nil
}

// readHead returns the head, which must be known or come after it, and etcd's revision.
func (c Config) readHead(ctx context.Context, known *head) (h head, revision int64, err error) {
	got, err := c.get(ctx, c.headKey())
	switch {
	case err != nil:
		return h, 0, err
	case len(got.Kvs) == 0 && known == nil:
		return h, 0, fmt.Errorf("etcd has no Logbook database at %q, and a new one needs a prefix that no key has: %w", c.Prefix, fs.ErrNotExist)
	case len(got.Kvs) == 0:
		return h, 0, damaged(c.headKey(), "it has been deleted")
	}
	h, err = c.decodeHead(got.Kvs[0].Value)
	switch {
	case err != nil:
	case h.Restoring:
		err = damaged(c.headKey(), "a restore is under way, or was interrupted and must be run again")
	case known != nil && !h.descendsFrom(*known):
		err = c.diverged()
	}
	return h, got.Header.Revision, err
}

// descendsFrom reports whether h can be the same head as older, or a later one of the same log.
func (h head) descendsFrom(older head) bool {
	return h.encoded == older.encoded ||
		h.Database == older.Database && h.Sequence > older.Sequence && h.Revision >= older.Revision && h.Floor >= older.Floor
}

// createHead writes h if no key has the prefix. It returns the head that there is then, which is zero if there is none.
func (c Config) createHead(ctx context.Context, h head) (head, error) {
	// To compare a range, etcd reads all of it while its writers wait. So look first.
	some, err := c.get(ctx, c.Prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithLimit(1))
	if err != nil {
		return head{}, err
	}
	if len(some.Kvs) == 0 {
		return c.swapHead(ctx, []clientv3.Cmp{clientv3.Compare(clientv3.CreateRevision(c.Prefix), "=", 0).WithPrefix()}, h)
	}
	found, err := c.get(ctx, c.headKey())
	if err != nil || len(found.Kvs) == 0 {
		return head{}, err
	}
	return c.decodeHead(found.Kvs[0].Value)
}

// swapHead writes h, after any other operations, if the condition holds. It returns
// the head that there is then, which is zero if there is none.
func (c Config) swapHead(ctx context.Context, when []clientv3.Cmp, h head, others ...clientv3.Op) (head, error) {
	done, err := c.txn(ctx, when, append(others, c.putHead(h)), clientv3.OpGet(c.headKey()))
	if err != nil || done.Succeeded {
		return h, err
	}
	if found := done.Responses[0].GetResponseRange().Kvs; len(found) > 0 { // perhaps h, from an earlier try
		return c.decodeHead(found[0].Value)
	}
	return head{}, nil
}
