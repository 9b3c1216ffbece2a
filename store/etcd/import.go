package etcd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// Import copies the keys under from.Prefix of a plain etcd, such as "/registry/",
// into dir, which must be new or empty, and returns their number. Stop the
// apiservers that write them first.
//
// Keys and values are untouched, so encrypted ones stay valid. Each object keeps
// what is left of its TTL, and its version unless another shares that. New
// versions go on above etcd's.
func Import(ctx context.Context, from Config, dir string) (objects int, err error) {
	from, err = from.complete()
	if err != nil {
		return 0, err
	}
	contents, err := retryIfCompacted(func() (*record.Group, error) { return from.readPlain(ctx) })
	if err != nil {
		return 0, err
	}
	if len(contents.Records) == 0 {
		return 0, fmt.Errorf("etcd has no key under %q: pass the apiserver's --etcd-prefix", from.Prefix)
	}
	contents.Meta = describe(contents.Records) // while they are still in etcd's order
	makeRevisionsUnique(contents)
	if err := disk.Write(dir, contents.Image()); err != nil {
		return 0, err
	}
	return len(contents.Records), nil
}

func (c Config) readPlain(ctx context.Context) (*record.Group, error) {
	probe, err := c.get(ctx, c.headKey())
	if err != nil {
		return nil, err
	}
	if len(probe.Kvs) > 0 {
		if _, err := c.decodeHead(probe.Kvs[0].Value); err == nil {
			return nil, fmt.Errorf("%q holds a Logbook database, not an apiserver's keys: back it up instead", c.Prefix)
		}
	}
	g := &record.Group{State: record.State{Head: probe.Header.Revision}}
	now, expiries := time.Now().UnixMicro(), map[int64]int64{0: 0}
	return g, c.scan(ctx, c.Prefix, "", g.Head, func(kv *mvccpb.KeyValue) (err error) {
		if len(kv.Key) > mvcc.MaxKeyBytes {
			return fmt.Errorf("the key %.64q has %d bytes, and the limit is %d", kv.Key, len(kv.Key), mvcc.MaxKeyBytes)
		}
		expiry, known := expiries[kv.Lease]
		if !known {
			expiry, err = c.expiryOf(ctx, clientv3.LeaseID(kv.Lease))
			expiries[kv.Lease] = expiry
		}
		g.Records = append(g.Records, &record.Record{Rev: kv.ModRevision, Time: now, Expiry: expiry, Key: string(kv.Key), Value: kv.Value})
		return err
	})
}

func (c Config) expiryOf(ctx context.Context, lease clientv3.LeaseID) (int64, error) {
	left, _, err := retry(ctx, c, func(ctx context.Context) (*clientv3.LeaseTimeToLiveResponse, error) {
		return c.Client.TimeToLive(ctx, lease)
	})
	if err != nil {
		return 0, err
	}
	// etcd rounds down, and says -1 of a lease that has run out.
	return time.Now().Add(time.Duration(left.TTL+1) * time.Second).UnixMicro(), nil
}

// makeRevisionsUnique sorts the records. Those that one transaction of etcd wrote share a
// revision, so all but the first of them get a new one.
func makeRevisionsUnique(g *record.Group) {
	byRev := func(a, b *record.Record) int { return cmp.Compare(a.Rev, b.Rev) }
	slices.SortStableFunc(g.Records, byRev)
	var last int64
	for _, r := range g.Records {
		if r.Rev > last {
			last = r.Rev
			continue
		}
		g.Head++
		r.Rev = g.Head
	}
	slices.SortFunc(g.Records, byRev)
	g.Floor = g.Head
}
