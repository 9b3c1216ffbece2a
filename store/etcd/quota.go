package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/logbook/logbook/store/internal/base/errs"
)

// An etcd that passes its quota raises an alarm, and refuses every put until an operator
// steps in. To delete or to compact, Logbook has to put a record or a head. So it must
// stop growing before that: at its size limit, or else when etcd is nearly full for
// any other reason, such as its own history.

// recordOverhead is what a record counts for against the size limit beyond its key and
// value. It covers etcd's key and fields, and the unused part of etcd's 4 KiB pages. That
// is largest for values just too big for two to share a page: each then takes a whole one.
const recordOverhead = 768

const (
	// usageMaxAge is how long what others write to etcd may go unnoticed.
	usageMaxAge = time.Second
	// usageDelay is how long etcd takes to count a write. It commits its file every 100 ms.
	usageDelay = 150 * time.Millisecond
)

// quota keeps the last part of etcd's quota for deletions.
// Only the committer uses its fields, except written.
type quota struct {
	config Config
	etcd   etcdserverpb.MaintenanceClient

	bytes      int64 // the quota; 0 if there is none, or it is not known
	inUse      int64 // of etcd's file
	measuredAt time.Time

	// written estimates the room taken by all that the follower has seen. inUse includes the
	// part up to counted, and a measurement usageDelay later will include that up to countedNext.
	written              atomic.Int64
	counted, countedNext int64
}

// newQuota returns one that refuses nothing if etcd does not say how full it is.
func newQuota(ctx context.Context, config Config) *quota {
	q := &quota{config: config}
	if connection := config.Client.ActiveConnection(); connection != nil { // nil in a client inside etcd's process
		q.etcd = etcdserverpb.NewMaintenanceClient(connection)
		_ = q.measure(ctx) // which leaves the quota unknown, as Open then logs
	}
	return q
}

// roomFor is a high estimate of what so many writes, of so many bytes in all, take of etcd's file.
func roomFor(writes, bytes int) int64 {
	const perWrite = 200
	return 2 * int64(bytes+writes*perWrite)
}

func (q *quota) measure(ctx context.Context) error {
	status, _, err := retry(ctx, q.config, func(ctx context.Context) (*etcdserverpb.StatusResponse, error) {
		return q.etcd.Status(ctx, &etcdserverpb.StatusRequest{})
	})
	if err != nil {
		return err
	}
	q.bytes = max(cmp.Or(status.DbSizeQuota, q.config.QuotaBytes), 0)
	q.inUse, q.measuredAt = status.DbSizeInUse, time.Now()
	q.counted, q.countedNext = q.countedNext, q.written.Load()
	return nil
}

// reserve also has to hold the pages that etcd's compaction copies, which are no fewer under a small quota.
func (q *quota) reserve() int64 {
	return max(q.bytes/8, min(q.bytes/4, 256<<20))
}

func (q *quota) fits(needed int64) bool {
	return q.bytes == 0 || q.inUse+needed <= q.bytes-q.reserve()
}

// check fails with ErrFull if there is no room for needed more. Near the limit
// it waits for etcd to count the latest writes, rather than refuse on an estimate.
func (q *quota) check(ctx context.Context, needed int64) error {
	const measurementsToSettle = 2
	for measurements := 0; q.bytes != 0; measurements++ {
		age := time.Since(q.measuredAt)
		switch {
		case (measurements > 0 || age < usageMaxAge) && q.fits(needed+q.written.Load()-q.counted):
			return nil
		case measurements > 0 && !q.fits(needed), measurements == measurementsToSettle:
			q.refreshUsage(ctx)
			return q.full()
		case age < usageDelay && !q.fits(needed):
			return q.full()
		}
		sleep(ctx, usageDelay-age)
		err := q.measure(ctx)
		switch {
		case isTransient(err):
			return err
		case err != nil: // such as a permission that was withdrawn, which need not stop the write
			return nil
		}
	}
	return nil
}

// refreshUsage has etcd commit its file. Until it does, it counts the pages that its last
// compaction freed as in use, and no write would ever come. A lease leaves no history.
func (q *quota) refreshUsage(ctx context.Context) {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), usageMaxAge)
	defer cancel()
	_, _ = q.config.Client.Grant(ctx, 1) // the next refusal tries again
}

func (q *quota) full() error {
	return errs.NoRoom(fmt.Errorf(
		"etcd uses %d bytes of its quota of %d, and the last %d are kept for deletions: compact etcd, after deleting objects and compacting the database if need be, or raise the quota",
		q.inUse, q.bytes, q.reserve()))
}

func (l *sharedLog) CheckRoom(writes, bytes int) error {
	err := l.quota.check(l.lifetime, roomFor(writes, bytes))
	if errors.Is(err, errs.ErrFull) {
		l.warn("etcd is nearly full, and only deletions are accepted", err)
	}
	return err
}
