package backup

import (
	"context"
	"errors"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// Mode is how a directory is opened.
type Mode bool

// The modes.
const (
	ReadOnly  Mode = true  // beside other readers
	Exclusive Mode = false // as a writer, which first finishes the journal
)

// WithImage opens the existing database in dir, and calls use with its log and its image.
func WithImage(ctx context.Context, dir string, mode Mode, extent mvcc.Extent, use func(*disk.Log, record.Image) error) (err error) {
	if dir == "" {
		return errors.New("the path of the directory is empty")
	}
	options := disk.DefaultOptions()
	options.ReadOnly = mode == ReadOnly
	diskLog, err := disk.OpenExisting(dir, options)
	if err != nil {
		return err
	}
	config := mvcc.DefaultConfig()
	config.ReadOnly = true // so that nothing expires
	engine, err := mvcc.Open(diskLog, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, engine.Close()) }()
	return engine.WithImage(ctx, extent, func(image record.Image) error { return use(diskLog, image) })
}
