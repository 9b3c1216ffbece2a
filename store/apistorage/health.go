package apistorage

import (
	"context"
	"time"

	"github.com/logbook/logbook/store/internal/objects"
)

// readiness fails with the DB, and also while a log on etcd is out of reach, which no restart would cure.
// A full DB stays ready, as it still serves reads and the deletes that make room.
func readiness(ctx context.Context, s *objects.Store) error {
	const timeout = 2 * time.Second // as upstream's check of etcd has
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := s.Failure(); err != nil {
		return err
	}
	return s.Records().CatchUp(ctx)
}
