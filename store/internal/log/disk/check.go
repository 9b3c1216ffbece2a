package disk

import (
	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk/boltfile"
)

// Check reads all of image, which is of this log, and verifies that each change
// above the floor replaces the version that its key then had.
func (l *Log) Check(image record.Image) error {
	if err := boltfile.CheckPages(l.dir.file(boltName)); err != nil { // a read-only open lets a bad freelist pass
		return err
	}
	live := map[string]int64{}
	for r, err := range image.Records {
		if err != nil {
			return err
		}
		if r.Rev > image.Floor && r.PrevRev != live[r.Key] {
			return errs.Damaged(l.dir.file(boltName), "revision %d replaces revision %d of %q, which was at %d", r.Rev, r.PrevRev, r.Key, live[r.Key])
		}
		live[r.Key] = r.Rev
		if r.Deleted {
			delete(live, r.Key)
		}
	}
	return nil
}
