package store

import (
	"context"
	"errors"

	"github.com/logbook/logbook/store/internal/disk"
	"github.com/logbook/logbook/store/internal/engine"
	"github.com/logbook/logbook/store/internal/record"
)

// Shrink gives back the free space in the files of the database in dir, which
// nobody may have open. It changes no object, version or history, so compact
// first. It needs room for a second copy, and is safe to interrupt.
func Shrink(ctx context.Context, dir string) error {
	return withImage(ctx, dir, disk.DefaultOptions(), (*disk.Log).Shrink)
}

// Check reads all of the database in dir, which no writer may have open, and
// alters nothing. It verifies each checksum, and that each change follows from
// the one before it. Damage is an [ErrDamaged].
func Check(ctx context.Context, dir string) error {
	options := disk.DefaultOptions()
	options.ReadOnly = true
	return withImage(ctx, dir, options, (*disk.Log).Check)
}

func withImage(ctx context.Context, dir string, options disk.Options, use func(*disk.Log, record.Image) error) (err error) {
	if dir == "" {
		return errors.New("the path of the directory is empty")
	}
	log, err := disk.OpenExisting(dir, options)
	if err != nil {
		return err
	}
	config := engine.DefaultConfig()
	config.ReadOnly = true // so that nothing expires
	e, err := engine.Open(log, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	return e.Copy(ctx, engine.WithHistory, func(image record.Image) error { return use(log, image) })
}
