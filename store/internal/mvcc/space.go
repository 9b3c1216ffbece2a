package mvcc

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/log"
)

// Space is how a database stands for room.
type Space struct {
	SizeLimit int64
	log.Space
	// Full says that the last write that would have grown the data was refused for
	// lack of room, and that as far as is known there is still none for it.
	Full bool
}

// refusal is a growing write that got a 507. The zero refusal is one by a shared log.
type refusal struct {
	footprint int64      // if the size limit refused it
	demand    log.Demand // if the disk did
	diskErr   error
}

// Space returns the limits and the room that is left. It works on a closed engine too.
func (e *Engine) Space() Space {
	space := Space{SizeLimit: e.config.SizeLimit, Space: log.Space{FreeBytes: -1}, Full: e.stillRefused(e.refusal.Load())}
	if e.files != nil {
		space.Space = e.files.Space()
	}
	return space
}

func (e *Engine) stillRefused(r *refusal) bool {
	switch {
	case r == nil:
		return false
	case r.footprint > 0:
		return e.shortfall(r.footprint) > 0
	case r.diskErr != nil:
		return !e.files.HasRoom(r.demand)
	}
	return true
}

// Shrink finishes any compaction, and then has the log give back its free space.
func (e *Engine) Shrink(ctx context.Context) error {
	if e.shared != nil {
		return apierrors.NewBadRequest("a database on etcd has no files to shrink: compact and defragment etcd itself")
	}
	if err := e.free(ctx); err != nil || e.files == nil {
		return err
	}
	return e.files.Shrink(ctx)
}
