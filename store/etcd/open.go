package etcd

import (
	"context"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/object"
	"github.com/logbook/logbook/store/internal/record"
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
	settings := object.DefaultConfig()
	settings.SizeLimit = 1 << 30
	for _, option := range options {
		if err := object.Option(option).ApplyTo(&settings); err != nil {
			return nil, err
		}
	}
	if !settings.ReadOnly {
		if _, err := config.swapHead(ctx, config.isVacant(), newHead(record.EmptyState())); err != nil {
			return nil, err
		}
	}
	loaded, err := config.load(ctx, nil)
	if err != nil {
		return nil, err
	}
	s, err := object.Open(newLog(config, loaded, settings.Logger), settings)
	return (*store.DB)(s), err
}
