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
	"github.com/logbook/logbook/store/internal/kube/sealed"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

// Export is the way back from [Import]: it writes the objects of db whose keys
// have to.Prefix into a plain etcd, with their TTLs, and returns their number.
// Stop what writes to db first.
//
// It overwrites nothing. The prefix may hold only what an earlier, interrupted
// Export left there. etcd gives the objects versions of its own, which may be
// lower than db's, so restart the clients too.
func Export(ctx context.Context, db *store.DB, to Config) (objects int, err error) {
	report, err := ExportWith(ctx, db, to, ExportOptions{})
	return report.Objects, err
}

// ExportOptions set up [ExportWith]. The zero value is what [Export] does.
type ExportOptions struct {
	// KeyPrefix is what the keys to export begin with in the DB. On etcd the Config's
	// Prefix takes its place, and is the default. What aesgcm or KMS encrypted is bound
	// to its key, so it is an error to move it to another prefix.
	KeyPrefix string
	// Replace makes etcd agree with the DB, as is needed on the etcd that the data came
	// from. Objects that differ are overwritten. Those that only etcd has are deleted
	// if they are of one of the DB's resources, and otherwise left as they are.
	Replace bool
}

// ExportReport counts what an export did.
type ExportReport struct {
	// Objects is how many of the DB's are now on etcd.
	Objects int
	// Replaced and Deleted are of those that etcd had before.
	Replaced, Deleted int
}

// ExportWith is [Export] with options. It makes all its checks before it writes, and
// then writes in many transactions. If it is interrupted, call it again.
func ExportWith(ctx context.Context, db *store.DB, to Config, options ExportOptions) (ExportReport, error) {
	to, err := to.complete()
	if err != nil {
		return ExportReport{}, err
	}
	source, err := access.Store(db)
	if err != nil {
		return ExportReport{}, fmt.Errorf("the export: %w", err)
	}
	options.KeyPrefix = strings.TrimSuffix(cmp.Or(options.KeyPrefix, to.Prefix), "/") + "/"
	x := exporter{Config: to, options: options, now: source.Tasks().Now, writes: map[string]*record.Record{}, leases: map[int64]clientv3.LeaseID{}}
	if err := source.Records().WithImage(ctx, mvcc.LiveOnly, x.gather); err != nil {
		return ExportReport{}, err
	}
	x.report.Objects = len(x.writes)
	if x.report.Objects == 0 {
		return ExportReport{}, fmt.Errorf("the database has no key under %q: pass the prefix that the apiserver uses", options.KeyPrefix)
	}
	x.resources, err = source.Catalogue()
	if err != nil {
		return ExportReport{}, err
	}
	if err := x.scan(ctx, x.Prefix, "", 0, x.compare); err != nil {
		return ExportReport{}, err
	}
	if err := x.writeAll(ctx); err != nil {
		return ExportReport{}, err
	}
	return x.report, nil
}

type exporter struct {
	Config
	options   ExportOptions
	report    ExportReport
	now       func() time.Time
	resources map[string]catalogue.Description // by key prefix in the DB
	// writes are what etcd lacks, by key there. Each has as PrevRev the revision of what etcd has.
	writes map[string]*record.Record
	leases map[int64]clientv3.LeaseID // by the second at which they end
}

func (x *exporter) gather(image record.Image) error {
	room := x.capacity()
	for r, err := range image.Records {
		if err != nil {
			return err
		}
		rest, isExported := strings.CutPrefix(r.Key, x.options.KeyPrefix)
		if !isExported {
			continue
		}
		write := &record.Record{Rev: r.Rev, Expiry: r.Expiry, Key: x.Prefix + rest, Value: r.Value}
		if key := sealed.KeyOf(r.Value); write.Key != r.Key && !key.Movable() {
			return fmt.Errorf("%q is encrypted by %s, and would not decrypt as %q: export it to the prefix that it has", r.Key, key.Provider, write.Key)
		}
		if write.Size()+len(write.Key)+room.Overhead > room.Bytes {
			return x.tooLarge(write)
		}
		x.writes[write.Key] = write
	}
	return nil
}

// compare decides what becomes of a key that etcd has.
func (x *exporter) compare(kv *mvccpb.KeyValue) error {
	key := string(kv.Key)
	switch write := x.writes[key]; {
	case write != nil && bytes.Equal(write.Value, kv.Value):
		delete(x.writes, key)
	case key == x.headKey() && x.options.Replace:
		return fmt.Errorf("%q holds a Logbook database, not an apiserver's keys", x.Prefix)
	case !x.options.Replace:
		return fmt.Errorf("etcd already has other data at %q: %w", key, fs.ErrExist)
	case write != nil:
		write.PrevRev = kv.ModRevision
	case x.isOfAResource(x.options.KeyPrefix + key[len(x.Prefix):]):
		x.writes[key] = &record.Record{PrevRev: kv.ModRevision, Key: key, Deleted: true}
	}
	return nil
}

// isOfAResource keeps an export from deleting what other servers have under the same prefix.
func (x *exporter) isOfAResource(key string) bool {
	for i := range len(key) {
		if key[i] != '/' {
			continue
		}
		if _, isResource := x.resources[key[:i+1]]; isResource {
			return true
		}
	}
	return false
}

func (x *exporter) writeAll(ctx context.Context) error {
	// Each key is sent twice, to compare and to put. This much room keeps a batch to 128 keys.
	room := x.capacity().Bytes
	overhead := max(room/128+1, mvcc.MaxKeyBytes+x.capacity().Overhead)
	writes := record.Group{Records: slices.SortedFunc(maps.Values(x.writes), func(a, b *record.Record) int { return cmp.Compare(a.Rev, b.Rev) })}
	for batch, err := range writes.Image().Batches(room, overhead) {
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
	var unchanged []clientv3.Cmp
	var ops []clientv3.Op
	for _, r := range records {
		isExpired := r.Expiry != 0 && r.Expiry <= x.now().UnixMicro()
		if isExpired {
			x.report.Objects--
		}
		switch isOnEtcd := r.PrevRev != 0; {
		case isExpired && !isOnEtcd:
			continue
		case isExpired || r.Deleted:
			x.report.Deleted++
			ops = append(ops, clientv3.OpDelete(r.Key))
		default:
			lease, err := x.leaseUntil(ctx, r.Expiry)
			if err != nil {
				return err
			}
			if isOnEtcd {
				x.report.Replaced++
			}
			ops = append(ops, clientv3.OpPut(r.Key, string(r.Value), clientv3.WithLease(lease)))
		}
		unchanged = append(unchanged, clientv3.Compare(clientv3.ModRevision(r.Key), "=", r.PrevRev))
	}
	done, err := x.txn(ctx, unchanged, ops)
	if err == nil && !done.Succeeded {
		return fmt.Errorf("keys have appeared under %q meanwhile, or changed: if nothing else writes there, export again to go on", x.Prefix)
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
