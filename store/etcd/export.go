package etcd

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// Export is the way back from [Import]: it writes the objects of db whose keys
// have to.Prefix into a plain etcd, with their TTLs, and returns their number.
// Stop what writes to db first.
//
// It overwrites nothing. The prefix may hold only what an earlier, interrupted
// Export left there. etcd gives the objects versions of its own, which may be
// lower than db's, so restart the clients too.
func Export(ctx context.Context, db *store.DB, to Config) (objects int, err error) {
	to, err = to.complete()
	if err != nil {
		return 0, err
	}
	source, err := access.Store(db)
	if err != nil {
		return 0, fmt.Errorf("the export: %w", err)
	}
	x := exporter{Config: to, now: source.Tasks().Now, missing: map[string]*record.Record{}, leases: map[int64]clientv3.LeaseID{}}
	if err := source.Records().WithImage(ctx, mvcc.LiveOnly, x.gather); err != nil {
		return 0, err
	}
	objects = len(x.missing)
	if objects == 0 {
		return 0, fmt.Errorf("the database has no key under %q: pass the prefix that the apiserver uses", to.Prefix)
	}
	if err := x.scan(ctx, x.Prefix, "", 0, x.skipIfSame); err != nil {
		return 0, err
	}
	if err := x.writeMissing(ctx); err != nil {
		return 0, err
	}
	return objects - x.expired, nil
}

type exporter struct {
	Config
	now     func() time.Time
	missing map[string]*record.Record  // from etcd, by key
	leases  map[int64]clientv3.LeaseID // by the second at which they end
	expired int
}

func (x *exporter) gather(image record.Image) error {
	room := x.capacity()
	for r, err := range image.Records {
		switch {
		case err != nil:
			return err
		case !strings.HasPrefix(r.Key, x.Prefix):
		case r.Size()+len(r.Key)+room.Overhead > room.Bytes:
			return x.tooLarge(r)
		default:
			x.missing[r.Key] = r
		}
	}
	return nil
}

func (x *exporter) skipIfSame(kv *mvccpb.KeyValue) error {
	if r := x.missing[string(kv.Key)]; r == nil || !bytes.Equal(r.Value, kv.Value) {
		return fmt.Errorf("etcd already has other data at %q: %w", kv.Key, fs.ErrExist)
	}
	delete(x.missing, string(kv.Key))
	return nil
}

func (x *exporter) writeMissing(ctx context.Context) error {
	// Each key is sent twice, to compare and to put. This much room keeps a batch to 128 keys.
	room := x.capacity().Bytes
	overhead := max(room/128+1, mvcc.MaxKeyBytes+x.capacity().Overhead)
	missing := record.Group{Records: slices.SortedFunc(maps.Values(x.missing), func(a, b *record.Record) int { return cmp.Compare(a.Rev, b.Rev) })}
	for batch, err := range missing.Image().Batches(room, overhead) {
		if err == nil {
			err = x.writeBatch(ctx, batch.Records)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (x *exporter) writeBatch(ctx context.Context, records []*record.Record) error {
	var absent []clientv3.Cmp
	var puts []clientv3.Op
	for _, r := range records {
		if r.Expiry != 0 && r.Expiry <= x.now().UnixMicro() {
			x.expired++
			continue
		}
		lease, err := x.leaseUntil(ctx, r.Expiry)
		if err != nil {
			return err
		}
		absent = append(absent, clientv3.Compare(clientv3.CreateRevision(r.Key), "=", 0))
		puts = append(puts, clientv3.OpPut(r.Key, string(r.Value), clientv3.WithLease(lease)))
	}
	done, err := x.txn(ctx, absent, puts)
	if err == nil && !done.Succeeded {
		return fmt.Errorf("keys have appeared under %q meanwhile: if nothing else writes there, export again to go on", x.Prefix)
	}
	return err
}

// leaseUntil returns a lease that ends within two seconds after expiry.
func (x *exporter) leaseUntil(ctx context.Context, expiry int64) (clientv3.LeaseID, error) {
	second := time.UnixMicro(expiry).Unix()
	if lease, known := x.leases[second]; known || expiry == 0 {
		return lease, nil
	}
	granted, _, err := retry(ctx, x.Config, func(ctx context.Context) (*clientv3.LeaseGrantResponse, error) {
		return x.Client.Grant(ctx, second+1-x.now().Unix())
	})
	if err != nil {
		return 0, err
	}
	x.leases[second] = granted.ID
	return granted.ID, nil
}
