package dynamic

import (
	"context"
	"errors"
	"iter"
	"math"
	"time"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log/disk"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// ImportNew is [Import] into a database that it makes in dir, which must be new or
// empty. It takes less memory, as it can write the files a part at a time. After an
// error there is no database. If the process is killed, call it again.
func ImportNew(ctx context.Context, dir string, entries iter.Seq2[Entry, error], options ImportOptions) (report ImportReport, err error) {
	const forever, largestObject = 100 * 365 * 24 * time.Hour, mvcc.MaxTxnBytes / 2
	db, err := store.OpenMemory(store.WithRetention(forever), store.WithSizeLimit(math.MaxInt64), store.WithObjectLimit(largestObject))
	if err != nil {
		return ImportReport{}, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	inside, err := access.Store(db)
	if err == nil {
		report, err = Import(ctx, db, entries, options)
	}
	if err == nil {
		err = inside.Records().WithImage(ctx, mvcc.WithHistory, func(image record.Image) error { return disk.Write(dir, image) })
	}
	if err != nil {
		return ImportReport{}, err
	}
	return report, nil
}
