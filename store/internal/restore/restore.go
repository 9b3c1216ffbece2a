// Package restore turns a backup into the image of a database that reuses no version.
package restore

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/disk"
	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/record"
)

var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// From calls write with the image that restores the backup at the given time.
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
		image.Head = max(image.Head+1, now.UnixMicro()-epoch.UnixMicro(), least.Revision())
		image.Floor = image.Head
		return write(image)
	})
}
