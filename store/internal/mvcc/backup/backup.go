// Package backup marks an image as a backup, and turns a backup into the image
// of a database that reuses no version.
package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk"
	"github.com/logbook/logbook/store/internal/mvcc"
)

var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// Mark returns image with the mark that keeps it from being opened for writing.
func Mark(image record.Image, now time.Time) record.Image {
	entries := unmarked(image.Meta)
	image.Meta = func(yield func(record.Meta) bool) {
		if yield(record.Meta{Key: mvcc.BackupKey, Value: strconv.AppendQuote(nil, now.UTC().Format(time.RFC3339))}) {
			entries(yield)
		}
	}
	return image
}

func unmarked(entries iter.Seq[record.Meta]) iter.Seq[record.Meta] {
	return func(yield func(record.Meta) bool) {
		for m := range entries {
			if m.Key != mvcc.BackupKey && !yield(m) {
				return
			}
		}
	}
}

// Restore calls write with the image that restores the backup at the given time, or if that is zero, now.
func Restore(ctx context.Context, backup, minimum string, now time.Time, write func(record.Image) error) error {
	const highest = math.MaxInt64 / 2 // which leaves room for the revisions to come
	atLeast, err := rv.Parse(minimum)
	if err != nil {
		return err
	}
	if atLeast.Revision() > highest {
		return apierrors.NewBadRequest(fmt.Sprintf("the minimum version is %s, and must be at most %d", atLeast, int64(highest)))
	}
	if backup == "" {
		return errors.New("the path of the backup is empty")
	}
	return withEngineImage(ctx, backup, mvcc.LiveOnly, func(_ *disk.Log, engine *mvcc.Engine, image record.Image) error {
		byClock := cmp.Or(now, time.Now()).UnixMicro() - epoch.UnixMicro()
		if image.Head >= byClock && atLeast.IsZero() {
			return apierrors.NewBadRequest(fmt.Sprintf(
				"the backup is at version %d and the clock gives only %d, so versions could be reused: set the clock, or give a minimum above all that were given out",
				image.Head, byClock))
		}
		image.Head = max(image.Head+1, byClock, atLeast.Revision())
		image.Floor, image.Meta = image.Head, engine.WithIdleConsumersAt(ctx, unmarked(image.Meta), image.Head)
		return write(image)
	})
}
