package backup

import (
	"context"
	"errors"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// WithImage opens the existing database in dir to read it, and calls use with its log and its image.
func WithImage(ctx context.Context, dir string, extent mvcc.Extent, use func(*disk.Log, record.Image) error) error {
	return withEngineImage(ctx, dir, extent, func(diskLog *disk.Log, _ *mvcc.Engine, image record.Image) error { return use(diskLog, image) })
}

func withEngineImage(ctx context.Context, dir string, extent mvcc.Extent, use func(*disk.Log, *mvcc.Engine, record.Image) error) error {
	options := disk.DefaultOptions()
	options.ReadOnly = true
	return withEngine(dir, options, func(diskLog *disk.Log, engine *mvcc.Engine) error {
		return engine.WithImage(ctx, extent, func(image record.Image) error { return use(diskLog, engine, image) })
	})
}

// Shrink shrinks the existing database in dir, which nobody has open.
func Shrink(ctx context.Context, dir string, options disk.Options) error {
	return withEngine(dir, options, func(_ *disk.Log, engine *mvcc.Engine) error { return engine.Shrink(ctx) })
}

// withEngine opens an engine that takes no write and lets nothing expire, even if its log is writable.
func withEngine(dir string, options disk.Options, use func(*disk.Log, *mvcc.Engine) error) error {
	if dir == "" {
		return errors.New("the path of the directory is empty")
	}
	options.MustExist = true
	diskLog, err := disk.Open(dir, options)
	if err != nil {
		return err
	}
	config := mvcc.DefaultConfig()
	config.ReadOnly = true
	engine, err := mvcc.Open(diskLog, config)
	if err != nil {
		return err
	}
	return errors.Join(use(diskLog, engine), engine.Close())
}
