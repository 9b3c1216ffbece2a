package etcd

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// scan visits, in pages, the keys from start on that have the prefix, as they were at etcd's revision.
func (c Config) scan(ctx context.Context, prefix, start string, revision int64, visit func(*mvccpb.KeyValue) error) error {
	const pageKeys = 4096
	for start = max(start, prefix); ; {
		page, err := c.get(ctx, start, clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithRev(revision), clientv3.WithLimit(pageKeys))
		if err != nil {
			return err
		}
		for _, kv := range page.Kvs {
			if err := visit(kv); err != nil {
				return err
			}
		}
		if !page.More {
			return nil
		}
		start = string(page.Kvs[len(page.Kvs)-1].Key) + "\x00"
	}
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
