package boltfile

import (
	"errors"

	"github.com/logbook/logbook/store/internal/base/record"
)

// Write makes the empty file at path into an archive that holds image.
func Write(path string, id record.ID, image record.Image) (err error) {
	if err := create(path, id); err != nil {
		return err
	}
	a, err := Open(path, false)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.Close()) }()

	const commitBytes, overhead = 4 << 20, 64 // the syncs of a live journal queue behind each commit
	for g, err := range image.Batches(commitBytes, overhead) {
		if err != nil {
			return err
		}
		if err := a.Commit([]*record.Group{g}, nil); err != nil {
			return err
		}
	}
	// bbolt falls back one commit if a meta page is bad. That one must be whole too.
	return a.Commit(nil, nil)
}
