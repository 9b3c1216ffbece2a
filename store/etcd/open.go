package etcd

import (
	"context"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/objects"
)

// Open opens the database under config.Prefix, creating it if no key has that
// prefix. ctx bounds only the opening, which loads all the data.
//
// The options are those of [store.Open], and all replicas should have the same.
// The default size limit is 1 GiB, half of etcd's default quota.
//
// Logbook does not compact etcd's own history, which other users of the cluster
// may need. Run etcd with --auto-compaction-retention, unless an apiserver compacts it.
func Open(ctx context.Context, config Config, options ...store.Option) (*store.DB, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	defaults := objects.DefaultConfig()
	defaults.SizeLimit = 1 << 30
	settings, err := access.Configure(defaults, options)
	if err != nil {
		return nil, err
	}
	if !settings.ReadOnly {
		if _, err := config.createHead(ctx, newHead(record.EmptyState())); err != nil {
			return nil, err
		}
	}
	loaded, err := config.load(ctx, nil)
	if err != nil {
		return nil, err
	}
	return access.Open(newLog(config, loaded, settings.Config), settings)
}
