package etcd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	clientv3 "go.etcd.io/etcd/client/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc/backup"
)

// Restore is [store.Restore] into etcd, under a prefix that no key has. backupDir
// may also be the directory of a stopped database. If it is interrupted, the
// prefix does not open until it has been run again.
func Restore(ctx context.Context, backupDir string, to Config, options store.RestoreOptions) error {
	to, err := to.complete()
	if err != nil {
		return err
	}
	return backup.Restore(ctx, backupDir, options.Minimum, options.Now, func(image record.Image) error { return to.write(ctx, image) })
}

func (c Config) write(ctx context.Context, image record.Image) error {
	whole := newHead(image.State, record.FormatOf(image.Meta))
	partial := whole
	partial.Restoring = true
	partial = partial.next(&record.Group{State: image.State})
	if err := c.beginRestore(ctx, partial); err != nil {
		return err
	}
	if err := c.writeContents(ctx, partial, image); err != nil {
		// If this fails too, the head still says that the restore is unfinished.
		_, _ = c.txn(context.WithoutCancel(ctx), c.ifHeadIs(partial), []clientv3.Op{clientv3.OpDelete(c.Prefix, clientv3.WithPrefix())})
		return err
	}
	found, err := c.swapHead(ctx, c.ifHeadIs(partial), whole)
	if err == nil && (found.Database != whole.Database || found.Restoring) {
		return errOtherRestore
	}
	return err
}

var errOtherRestore = errors.New("another restore has taken over the prefix")

// beginRestore takes a vacant prefix, or that of an unfinished restore.
func (c Config) beginRestore(ctx context.Context, partial head) error {
	found, err := c.createHead(ctx, partial)
	if err == nil && found.Restoring && found != partial {
		found, err = c.swapHead(ctx, c.ifHeadIs(found), partial,
			clientv3.OpDelete(c.Prefix+recordsDir, clientv3.WithPrefix()), clientv3.OpDelete(c.Prefix+metaDir, clientv3.WithPrefix()))
	}
	if err == nil && found != partial {
		return fmt.Errorf("etcd has keys under %q, and a restore needs a prefix that has none: %w", c.Prefix, fs.ErrExist)
	}
	return err
}

func (c Config) writeContents(ctx context.Context, partial head, image record.Image) error {
	room := c.capacity()
	for g, err := range image.Batches(room.Bytes, room.Overhead) {
		if err != nil {
			return err
		}
		if len(g.Records) == 1 && g.Records[0].Size()+room.Overhead > room.Bytes {
			return c.tooLarge(g.Records[0])
		}
		done, err := c.txn(ctx, c.ifHeadIs(partial), c.writesOf(g))
		if err != nil {
			return err
		}
		if !done.Succeeded {
			return errOtherRestore
		}
	}
	return nil
}

func (c Config) tooLarge(r *record.Record) error {
	return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
		"%q takes %d bytes, and one request to etcd has room for %d", r.Key, r.Size(), c.capacity().Bytes-c.capacity().Overhead))
}
