package boltfile

import (
	"errors"

	"github.com/logbook/logbook/store/internal/base/record"
)

// Write makes the empty file at path into a file that holds image.
func Write(path string, id record.ID, image record.Image) (err error) {
	if err := create(path, id); err != nil {
		return err
	}
	f, err := Open(path, ReadWrite)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()

	const commitBytes, overhead = 4 << 20, 64 // the syncs of a live journal queue behind each commit
	for g, err := range image.Batches(commitBytes, overhead) {
		if err != nil {
			return err
		}
		if err := f.Commit([]*record.Group{g}, nil); err != nil {
			return err
		}
	}
	// bbolt falls back one commit if a meta page is bad, so the last two must both hold the whole image.
	return f.Commit(nil, nil)
}
