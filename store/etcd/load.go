package etcd

import (
	"context"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/logbook/logbook/store/internal/base/record"
)

// snapshot is the log at one revision of etcd.
type snapshot struct {
	revision int64 // etcd's
	head     head
	tickets  tickets
	// contents has every metadata entry. It has every record if whole, and
	// otherwise those that the reader lacked.
	contents record.Group
	whole    bool
}

// load reads the log, for a reader that has it up to known, or nil.
func (c Config) load(ctx context.Context, known *head) (*snapshot, error) {
	return retryIfCompacted(func() (*snapshot, error) {
		h, revision, err := c.readHead(ctx, known)
		if err != nil {
			return nil, err
		}
		s := &snapshot{revision: revision, head: h, tickets: tickets{}, contents: record.Group{State: h.state()}}
		// Records at or below the floor may be gone, tombstones among them.
		s.whole = known == nil || known.Revision < h.Floor
		if s.whole {
			err = c.loadRecords(ctx, s, 0)
		} else {
			err = c.loadRecords(ctx, s, known.Revision)
		}
		if err != nil {
			return nil, err
		}
		if !s.whole && known.digestAfter(s.contents.Records) != h.Digest {
			return nil, c.diverged()
		}
		return s, c.loadMetaAndTickets(ctx, s)
	})
}

func (c Config) loadRecords(ctx context.Context, s *snapshot, after int64) error {
	next := max(after, s.head.Floor) + 1
	err := c.scan(ctx, c.Prefix+recordsDir, c.recordKey(after+1), s.revision, func(kv *mvccpb.KeyValue) error {
		r, err := c.decodeRecord(kv)
		if err != nil {
			return err
		}
		if r.Rev > s.head.Revision {
			return damaged(string(kv.Key), "it is above the head")
		}
		if r.Rev == next {
			next++
		}
		s.contents.Records = append(s.contents.Records, r)
		return nil
	})
	if err == nil && next <= s.head.Revision {
		return damaged(c.recordKey(next), "it is missing")
	}
	return err
}

func (c Config) loadMetaAndTickets(ctx context.Context, s *snapshot) error {
	err := c.scan(ctx, c.Prefix+metaDir, "", s.revision, func(kv *mvccpb.KeyValue) error {
		m, err := c.decodeMeta(kv)
		s.contents.Meta = append(s.contents.Meta, m)
		return err
	})
	if err != nil {
		return err
	}
	return c.scan(ctx, c.Prefix+turnsDir, "", s.revision, func(kv *mvccpb.KeyValue) error {
		s.tickets[string(kv.Key)] = kv.CreateRevision
		return nil
	})
}
