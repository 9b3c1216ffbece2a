package objects

import (
	"context"

	"github.com/logbook/logbook/store/internal/mvcc"
)

// Space returns the limits on size, and the room that is left.
func (s *Store) Space() mvcc.Space {
	return s.engine.Space()
}

// Shrink gives back the free space of the files.
func (s *Store) Shrink(ctx context.Context) error {
	if err := s.engine.CheckWritable(ctx); err != nil {
		return err
	}
	return s.engine.Shrink(ctx)
}
