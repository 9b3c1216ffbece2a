package etcd

import (
	"context"
	"log/slog"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/base/tasks"
	"github.com/logbook/logbook/store/internal/objects"
)

// Open opens the database under config.Prefix, creating it if no key has that
// prefix, and logs which it did. ctx bounds only the opening, which loads all the data.
//
// The options are those of [store.Open], and all replicas should have the same.
// The default size limit is 1 GiB, half of etcd's default quota. Each object,
// and each older version that is retained, counts for 768 bytes beyond its size.
//
// Logbook does not compact etcd's own history, which other users of the cluster
// may need. Run etcd with --auto-compaction-retention, unless an apiserver compacts it.
func Open(ctx context.Context, config Config, options ...store.Option) (*store.DB, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	defaults := objects.DefaultConfig()
	defaults.SizeLimit, defaults.RecordOverhead = 1<<30, recordOverhead
	settings, err := access.Configure(defaults, options)
	if err != nil {
		return nil, err
	}
	fresh := newHead(record.EmptyState(), record.Format1)
	if !settings.ReadOnly && !config.MustExist {
		if _, err := config.createHead(ctx, fresh); err != nil {
			return nil, err
		}
	}
	loaded, err := config.load(ctx, nil)
	if err != nil {
		return nil, err
	}
	quota := &quota{}
	if !settings.ReadOnly {
		quota = newQuota(ctx, config)
		logOpening(settings.Reporter, config, loaded, loaded.head.Database == fresh.Database, quota.bytes)
	}
	return access.Open(newLog(config, loaded, quota, settings.Config), settings)
}

// logOpening says what was found, as a mistyped prefix is otherwise just an empty database.
func logOpening(reporter *tasks.Reporter, config Config, loaded *snapshot, created bool, quotaBytes int64) {
	message := "opened the database on etcd"
	if created {
		message = "created a new, empty database on etcd, as no key had the prefix"
	}
	quota := slog.Int64("quotaBytes", quotaBytes)
	if quotaBytes == 0 {
		quota = slog.String("quotaBytes", "unknown")
	}
	reporter.Info(message, "prefix", config.Prefix, "revision", loaded.head.Revision, "records", len(loaded.contents.Records), quota)
}
