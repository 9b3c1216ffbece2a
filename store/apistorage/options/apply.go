package options

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/go-logr/logr"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/apistorage"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/serving"
)

// ApplyTo opens the DB and makes it the storage of config, as [apistorage.Configure] does.
// Nil options do nothing.
//
// It may wait for the previous process to stop. So call it before whatever opens the server's
// port, such as RecommendedOptions.ApplyTo, or that process will still have the port.
//
// The DB is closed as soon as the server has drained its requests, which lets the next process go on.
func (o *Options) ApplyTo(config *server.Config) error {
	return o.ApplyToWithContext(context.Background(), config)
}

// ApplyToWithContext is [Options.ApplyTo] with a context that can end the wait. The DB outlives ctx.
func (o *Options) ApplyToWithContext(ctx context.Context, config *server.Config) error {
	switch {
	case o == nil:
		return nil
	case config == nil:
		return errors.New("the storage options need a config to apply to")
	case o.db != nil:
		return errors.New("the storage options have been applied already: give a second config the RESTOptionsGetter of the first")
	}
	if err := errors.Join(o.Validate()...); err != nil {
		return err
	}
	if o.etcdTransformer != nil && config.ResourceTransformers == nil && o.Encryption.ConfigFile == "" { // as on etcd, the others override it
		config.ResourceTransformers = everyResource{o.etcdTransformer}
	}
	// This comes first, so that the previous process need not stop for a mistake in the file to show.
	stopEncryption, err := o.Encryption.applyTo(config)
	if err != nil {
		return err
	}
	db, err := o.open(ctx, config)
	if err != nil {
		stopEncryption()
		return err
	}
	o.db = db
	return closeWhenDrained(db, config.DrainedNotify(), stopEncryption)
}

func (o *Options) open(ctx context.Context, config *server.Config) (*serving.DB, error) {
	database := *o.Database
	logger := store.WithLogger(slog.New(logr.ToSlogHandler(klog.FromContext(ctx))))
	database.StoreOptions = slices.Concat([]store.Option{logger}, database.StoreOptions)
	db, err := database.Open(ctx, legacyregistry.Registerer())
	if err != nil {
		return nil, err
	}
	options := []apistorage.Option{apistorage.WithPrefix(o.KeyPrefix), apistorage.WithStorageVersion(o.EncodeVersioner)}
	if !o.EnableGarbageCollection {
		options = append(options, apistorage.WithoutGarbageCollector())
	}
	err = apistorage.Configure(config, db.DB, o.Codec, options...)
	if err == nil && o.Encryption.Rewrite {
		err = startRewriter(config, db.DB, o.Database)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// closeWhenDrained closes db once drained is closed. It then calls closed, as it does if someone else closes db first.
func closeWhenDrained(db *serving.DB, drained <-chan struct{}, closed func()) error {
	inside, err := access.Store(db.DB)
	if err != nil {
		return err
	}
	_, err = inside.Tasks().Go(context.Background(), func(ctx context.Context) {
		select {
		case <-drained:
		case <-ctx.Done():
		}
		go func() { // Close waits for this task
			defer closed()
			if err := db.Close(); err != nil {
				inside.Tasks().Reporter().Error("the database did not close cleanly", err)
			}
		}()
	})
	return err
}

// DB returns the DB that ApplyTo has opened, for collections beside the server. Before that it is nil.
func (o *Options) DB() *store.DB {
	if o == nil || o.db == nil {
		return nil
	}
	return o.db.DB
}

// Close closes the DB if the server never ran, and otherwise waits until it is closed. A process
// that exits without it loses nothing, but may leave the next one more of the journal to replay.
func (o *Options) Close() error {
	if o == nil || o.db == nil {
		return nil
	}
	return o.db.Close()
}
