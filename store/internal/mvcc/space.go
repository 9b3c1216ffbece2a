package mvcc

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store/internal/log"
)

// Space is how a database stands for room. Its Full covers the size limit too.
type Space struct {
	SizeLimit int64
	log.Space
}

// Space returns the limits and the room that is left. It works on a closed engine too.
func (e *Engine) Space() Space {
	space := Space{SizeLimit: e.config.SizeLimit, Space: log.Space{FreeBytes: -1}}
	if e.files != nil {
		space.Space = e.files.Space()
	}
	if refused := e.refused.Load(); refused > 0 && e.shortfall(refused) > 0 {
		space.Full = true
	}
	return space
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
