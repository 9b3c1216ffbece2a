package store

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/disk"
	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/object"
)

// DB is a database. Its objects are reached through a [Collection].
type DB object.Store // so that the packages under store, and no others, can convert it

func (db *DB) store() *object.Store {
	return (*object.Store)(db)
}

func (db *DB) engine() *engine.Engine {
	return db.store().Engine()
}

// Open opens the database in dir, creating both if need be. It checks all the
// data, and recovers from a crash. It never waits for another process: see
// [ErrInUse].
func Open(dir string, options ...Option) (*DB, error) {
	config, err := configure(options)
	if err != nil {
		return nil, err
	}
	if dir == "" {
		return nil, errors.New("the directory is empty: pass a path, or call OpenMemory")
	}
	diskOptions := disk.DefaultOptions()
	diskOptions.ReadOnly, diskOptions.Logger = config.ReadOnly, config.Logger
	log, err := disk.Open(dir, diskOptions)
	if err != nil {
		return nil, err
	}
	return open(log, config)
}

// OpenMemory opens an empty database that touches no file. It behaves as one on
// disk does, and runs inside testing/synctest.
func OpenMemory(options ...Option) (*DB, error) {
	config, err := configure(options)
	if err != nil {
		return nil, err
	}
	return open(engine.NewMemoryLog(), config)
}

func open(log engine.Log, config object.Config) (*DB, error) {
	s, err := object.Open(log, config)
	return (*DB)(s), err
}

// Close finishes the writes under way, ends all watches and stops every
// goroutine of the DB. A watch just closes, with no ERROR event, so its reader
// can resume after the next Open. Closing twice does nothing.
func (db *DB) Close() error {
	return db.engine().Close()
}

// ResourceVersion returns the version of the database as it is now.
func (db *DB) ResourceVersion(ctx context.Context) (string, error) {
	head, err := db.engine().Head(ctx)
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
	return db.engine().Compact(ctx, floor.Revision())
}
