package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
)

// Cleanup checks the integrity of db when the test ends, unless it is closed by
// then, and closes it. So every test that uses it is also a test for corruption.
func Cleanup(t testing.TB, db *store.DB) {
	t.Helper()
	t.Cleanup(func() {
		if err := CheckIntegrity(context.Background(), db); !errors.Is(err, store.ErrClosed) {
			assert.NoError(t, err, "the integrity of the database")
		}
		assert.NoError(t, db.Close())
	})
}

// CleanupDir checks the files in dir when the test ends. Call it before
// [Cleanup], so that it runs once the DB is closed.
func CleanupDir(t testing.TB, dir string) {
	t.Helper()
	t.Cleanup(func() { assert.NoError(t, store.Check(context.Background(), dir), "the integrity of the files") })
}

// CheckIntegrity replays the log of db, and compares the result with what the
// key index serves and counts. Writes may go on meanwhile.
func CheckIntegrity(ctx context.Context, db *store.DB) error {
	inside := Inside(db)
	return inside.Records().WithImage(ctx, mvcc.WithHistory, func(image record.Image) error {
		live, err := replay(image)
		if err != nil {
			return err
		}
		if err := compareTotals(inside.Stats(), image.Head, live); err != nil {
			return err
		}
		return compareIndex(ctx, inside.Records(), image.Head, live)
	})
}

// replay returns the live record of each key.
func replay(image record.Image) (map[string]*record.Record, error) {
	live := map[string]*record.Record{}
	for r, err := range image.Records {
		if err != nil {
			return nil, err
		}
		if had := live[r.Key].Revision(); r.Rev > image.Floor && r.PrevRev != had {
			return nil, fmt.Errorf("revision %d replaces revision %d of %q, which was at %d", r.Rev, r.PrevRev, r.Key, had)
		}
		live[r.Key] = r
		if r.Deleted {
			delete(live, r.Key)
		}
	}
	return live, nil
}

func compareTotals(stats objects.Stats, head int64, live map[string]*record.Record) error {
	var size int64
	for _, r := range live {
		size += int64(r.Size())
	}
	if stats.Head == head && (stats.Objects != int64(len(live)) || stats.LiveBytes != size) {
		return fmt.Errorf("the index counts %d objects of %d bytes, and the log has %d of %d", stats.Objects, stats.LiveBytes, len(live), size)
	}
	return nil
}

func compareIndex(ctx context.Context, records objects.Records, head int64, live map[string]*record.Record) error {
	served := 0
	for r, err := range records.Scan(ctx, mvcc.Scope{}, "", head, 0) {
		if apierrors.IsResourceExpired(err) { // a write and a compaction have come since
			return nil
		}
		if err != nil {
			return err
		}
		if logged := live[r.Key]; logged.Revision() != r.Rev || !bytes.Equal(logged.Value, r.Value) {
			return fmt.Errorf("the index has %q at revision %d, and the log has it at %d, or with another value", r.Key, r.Rev, logged.Revision())
		}
		served++
	}
	if served != len(live) {
		return fmt.Errorf("the index has %d objects, and the log has %d", served, len(live))
	}
	return nil
}
