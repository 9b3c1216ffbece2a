package etcd

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	firstPageKeys = 2
	maxPageKeys   = 512 // bounds the one page in which small values give way to large ones
	minPageBytes  = 64 << 10
	maxPageBytes  = 1 << 20
)

// pageSize chooses the keys of the next page. etcd limits a page only by keys, and tells no
// size in advance, so the values of the last page stand in for those of the next.
type pageSize struct {
	keys  int
	bytes int // what a page should take
}

// adapt takes a page that was read.
func (s *pageSize) adapt(page []*mvccpb.KeyValue) {
	if len(page) == 0 {
		return
	}
	bytes := 0
	for _, kv := range page {
		bytes += len(kv.Key) + len(kv.Value)
	}
	s.keys = max(min(s.bytes*len(page)/bytes, 4*s.keys, maxPageKeys), 1)
}

// shrink is for a page that was too large or too slow. It reports whether the next is smaller.
func (s *pageSize) shrink() bool {
	before := s.keys
	s.keys, s.bytes = max(s.keys/16, 1), max(s.bytes/2, minPageBytes)
	return s.keys < before
}

// scan visits, in pages, the keys from start on that have the prefix, as they were at etcd's revision.
func (c Config) scan(ctx context.Context, prefix, start string, revision int64, visit func(*mvccpb.KeyValue) error) error {
	size := pageSize{keys: firstPageKeys, bytes: maxPageBytes}
	end := clientv3.GetPrefixRangeEnd(prefix)
	start, stop := max(start, prefix), end
	for start < end {
		page, err := c.getPage(ctx, start, stop, revision, &size)
		if err != nil {
			return err
		}
		for _, kv := range page.Kvs {
			if err := visit(kv); err != nil {
				return err
			}
		}
		size.adapt(page.Kvs)
		if !page.More {
			start, stop = stop, end
			continue
		}
		first, last := page.Kvs[0].Key, page.Kvs[len(page.Kvs)-1].Key
		start = string(last) + "\x00"
		// etcd counts the whole range for each page, which would make the scan quadratic. So read the nearby keys as a range of their own.
		if page.Count > 16*int64(len(page.Kvs)) && size.keys <= len(page.Kvs) && len(page.Kvs) > 1 {
			stop = clientv3.GetPrefixRangeEnd(commonPrefix(first, last))
		}
	}
	return nil
}

// getPage asks for fewer keys after a try that times out, or passes the client's receive limit.
func (c Config) getPage(ctx context.Context, start, stop string, revision int64, size *pageSize) (*clientv3.GetResponse, error) {
	page, _, err := retry(ctx, c, func(try context.Context) (*clientv3.GetResponse, error) {
		for {
			page, err := c.Client.Get(try, start, clientv3.WithRange(stop), clientv3.WithRev(revision), clientv3.WithLimit(int64(size.keys)))
			if isTimeout(err) {
				size.shrink()
			}
			if !isOverMessageLimit(err) || !size.shrink() {
				return page, err
			}
		}
	})
	return page, err
}

func commonPrefix(a, b []byte) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return string(a[:n])
}

// retryIfCompacted repeats a long read if etcd's compaction overtakes it.
func retryIfCompacted[R any](read func() (R, error)) (R, error) {
	const tries = 10
	for try := 1; ; try++ {
		result, err := read()
		if try == tries || !errors.Is(err, rpctypes.ErrCompacted) {
			return result, err
		}
	}
}
