package serving

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/admin"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/metrics"
)

// DB is a [store.DB] with all that [Options.Open] has set up around it.
type DB struct {
	*store.DB

	client     *clientv3.Client // nil unless the log is on etcd
	unregister func()           // nil unless the metrics are registered

	closing  sync.Once
	closeErr error
}

// Open validates the options and opens the DB. It then starts the admin socket and the backups,
// and registers the DB's metrics with registry, unless that is nil. ctx bounds only the opening.
//
// If the socket cannot be made, or registry has the metrics of another DB, that is logged
// as a background failure: neither is a reason to serve nobody.
func (o *Options) Open(ctx context.Context, registry prometheus.Registerer) (*DB, error) {
	if err := errors.Join(append(o.Validate(), ctx.Err())...); err != nil {
		return nil, err
	}
	db, err := o.open(ctx)
	if err != nil {
		return nil, err
	}
	if err := o.start(db, registry); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func (o *Options) open(ctx context.Context) (*DB, error) {
	if len(o.Etcd.Servers) > 0 {
		return o.Etcd.open(ctx, o.MustExist, o.storeOptions())
	}
	if o.Memory {
		db, err := store.OpenMemory(o.storeOptions()...)
		return &DB{DB: db}, err
	}
	db, err := o.openDirectory(ctx)
	return &DB{DB: db}, err
}

// openDirectory does its own waiting, as that of store.WithLockWait has no context. A
// process that has been told to stop must not go on to take the lock from its successor.
func (o *Options) openDirectory(ctx context.Context) (*store.DB, error) {
	const interval = 2 * time.Millisecond
	options, deadline := o.storeOptions(), time.Now().Add(o.LockWait)
	config, err := access.Configure(objects.DefaultConfig(), options)
	if err != nil {
		return nil, err
	}
	for try := 1; ctx.Err() == nil; try++ {
		db, err := store.Open(o.Directory, options...)
		switch {
		case !errors.Is(err, store.ErrInUse):
			return db, err
		case !time.Now().Before(deadline):
			return nil, fmt.Errorf("after a --lock-wait of %v: %w", o.LockWait, err)
		case try == 1:
			config.Reporter.Info("waiting for the database to be closed elsewhere", "dir", o.Directory, "timeout", o.LockWait)
		}
		time.Sleep(interval)
	}
	return nil, fmt.Errorf("waiting for %s: %w", o.Directory, ctx.Err())
}

func (o *Options) start(db *DB, registry prometheus.Registerer) error {
	inside, err := access.Store(db.DB)
	if err != nil {
		return err
	}
	reporter, stats := inside.Tasks().Reporter(), db.Stats()
	reporter.Info("opened the database", "at", o.place(), "objects", stats.Objects, "resourceVersion", stats.Revision.String())
	if o.AdminSocket && o.Directory != "" {
		if err := admin.Serve(db.DB); err != nil {
			reporter.Error("the logbook command cannot reach the database while it is in use", err)
		}
	}
	if registry != nil {
		if err := db.register(registry); err != nil {
			reporter.Error("the database's metrics are not served", err)
		}
	}
	return o.Backup.start(db.DB, inside)
}

// place says where the DB is, for the log.
func (o *Options) place() string {
	switch {
	case o.Directory != "":
		return o.Directory
	case o.Memory:
		return "memory"
	}
	return o.Etcd.prefix() + " on etcd"
}

func (db *DB) register(registry prometheus.Registerer) error {
	collector := metrics.NewCollector(db.DB)
	if err := registry.Register(collector); err != nil {
		return err
	}
	db.unregister = func() { registry.Unregister(collector) }
	return nil
}

// Err returns nil unless the DB is closed, or refuses all writes until it is reopened.
// That suits a liveness probe: being full or read-only is no reason for a restart.
func (db *DB) Err() error {
	inside, err := access.Store(db.DB)
	if err != nil {
		return err
	}
	return inside.Failure()
}

// Close closes the DB, and undoes the rest of Open. Later calls wait for the first, and return the same.
func (db *DB) Close() error {
	db.closing.Do(func() {
		if db.unregister != nil {
			db.unregister()
		}
		db.closeErr = db.DB.Close()
		if db.client != nil {
			db.closeErr = errors.Join(db.closeErr, db.client.Close())
		}
	})
	return db.closeErr
}
