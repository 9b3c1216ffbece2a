// Package restore marks an image as a backup, and turns a backup into the image
// of a database that reuses no version.
package restore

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
	"github.com/logbook/logbook/store/internal/disk"
	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/record"
)

var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// AsBackup returns image with the mark that keeps it from being opened for writing.
func AsBackup(image record.Image, now time.Time) record.Image {
	entries := unmarked(image.Meta)
	image.Meta = func(yield func(record.Meta) bool) {
		if yield(record.Meta{Key: engine.BackupKey, Value: strconv.AppendQuote(nil, now.UTC().Format(time.RFC3339))}) {
			entries(yield)
		}
	}
	return image
}

func unmarked(entries iter.Seq[record.Meta]) iter.Seq[record.Meta] {
	return func(yield func(record.Meta) bool) {
		for m := range entries {
			if m.Key != engine.BackupKey && !yield(m) {
				return
			}
		}
	}
}

// From calls write with the image that restores the backup at the given time, or if that is zero, now.
func From(ctx context.Context, backup, minimum string, now time.Time, write func(record.Image) error) (err error) {
	const highest = math.MaxInt64 / 2 // which leaves room to count on
	least, err := rv.Parse(minimum)
	if err != nil {
		return err
	}
	if least.Revision() > highest {
		return apierrors.NewBadRequest(fmt.Sprintf("the minimum version is %s, and must be at most %d", least, int64(highest)))
	}
	if backup == "" {
		return errors.New("the path of the backup is empty")
	}
	options, config := disk.DefaultOptions(), engine.DefaultConfig()
	options.ReadOnly, config.ReadOnly = true, true
	log, err := disk.Open(backup, options)
	if err != nil {
		return err
	}
	source, err := engine.Open(log, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()

	return source.Copy(ctx, engine.LiveOnly, func(image record.Image) error {
		byClock := cmp.Or(now, time.Now()).UnixMicro() - epoch.UnixMicro()
		if image.Head >= byClock && least.IsZero() {
			return apierrors.NewBadRequest(fmt.Sprintf(
				"the backup is at version %d and the clock gives only %d, so versions could be reused: set the clock, or give a minimum above all that were given out",
				image.Head, byClock))
		}
		image.Head = max(image.Head+1, byClock, least.Revision())
		image.Floor, image.Meta = image.Head, unmarked(image.Meta)
		return write(image)
	})
}
