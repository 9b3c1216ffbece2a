package apistorage

import (
	"context"
	"errors"
	"time"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/objects"
)

// health fails once the DB is closed, or needs reopening before it can write.
func health(s *objects.Store) error {
	if err := s.Tasks().CheckWritable(context.Background()); !errors.Is(err, store.ErrReadOnly) {
		return err
	}
	return nil
}

// readiness also fails while a log on etcd is out of reach, which no restart would cure.
func readiness(ctx context.Context, s *objects.Store) error {
	const timeout = 2 * time.Second // as upstream's check of etcd has
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := health(s); err != nil {
		return err
	}
	return s.Records().CatchUp(ctx)
}
