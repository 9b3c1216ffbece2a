package store

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/base/opaque"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/log/disk"
	"github.com/logbook/logbook/store/internal/objects"
)

// DB is a database. Its objects are reached through a [Collection].
type DB struct {
	dbBox
}

type dbBox = opaque.Box[*objects.Store]

func (db *DB) store() *objects.Store {
	return opaque.Get(db)
}

// Open opens the database in dir, creating both if need be. It checks all the
// data, and recovers from a crash. If another DB has the directory open it fails
// with [ErrInUse], at once unless [WithLockWait] is given.
func Open(dir string, options ...Option) (*DB, error) {
	config, err := objects.Configure(objects.DefaultConfig(), options)
	if err != nil {
		return nil, err
	}
	if dir == "" {
		return nil, errors.New("the directory is empty: pass a path, or call OpenMemory")
	}
	diskOptions := disk.DefaultOptions()
	diskOptions.ReadOnly, diskOptions.Reporter = config.ReadOnly, config.Reporter
	diskOptions.MustExist, diskOptions.LockWait = config.MustExist, config.LockWait
	diskOptions.FileSizeLimit = config.FileSizeLimit
	diskOptions.FitTo(config.SizeLimit)
	diskLog, err := disk.Open(dir, diskOptions)
	if err != nil {
		return nil, err
	}
	return open(diskLog, config)
}

// OpenMemory opens an empty database that touches no file. It behaves as one on
// disk does, and runs inside testing/synctest.
func OpenMemory(options ...Option) (*DB, error) {
	config, err := objects.Configure(objects.DefaultConfig(), options)
	if err != nil {
		return nil, err
	}
	return open(log.NewMemory(), config)
}

func open(commitLog log.Log, config objects.Config) (*DB, error) {
	s, err := objects.Open(commitLog, config)
	if err != nil {
		return nil, err
	}
	db := new(DB)
	opaque.Set(db, s)
	return db, nil
}

// Close finishes the writes under way, ends all watches and stops every
// goroutine of the DB. A watch just closes, with no ERROR event, so its reader
// can resume after the next Open. Closing twice does nothing.
func (db *DB) Close() error {
	return db.store().Close()
}

// ResourceVersion returns the version of the database as it is now.
func (db *DB) ResourceVersion(ctx context.Context) (string, error) {
	head, err := db.store().Records().Head(ctx)
	return rv.FromRevision(head).String(), err
}

// Compact makes resourceVersion the floor, and frees the history before it.
// Live objects stay, however old. The floor never moves back.
//
// The DB compacts by itself too: see [WithRetention] and [WithHistoryLimit].
func (db *DB) Compact(ctx context.Context, resourceVersion string) error {
	floor, err := rv.Parse(resourceVersion)
	if err != nil {
		return err
	}
	if floor.IsZero() {
		return apierrors.NewBadRequest(fmt.Sprintf("cannot compact to %q: pass a resourceVersion that the store returned", resourceVersion))
	}
	return db.store().Compact(ctx, floor.Revision())
}
