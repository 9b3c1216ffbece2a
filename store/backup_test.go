package store_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store"
)

func openCopy(t *testing.T, dir string, options ...store.Option) *fixture {
	t.Helper()
	return (&fixture{t: t, dir: dir, options: options, resource: eventResource()}).open()
}

func (f *fixture) backup() (dir string) {
	f.t.Helper()
	dir = filepath.Join(f.t.TempDir(), "backup")
	require.NoError(f.t, f.db.Backup(f.t.Context(), dir))
	return dir
}

func (f *fixture) history() (changes []string) {
	f.t.Helper()
	for change, err := range f.events.Changes(f.t.Context(), "", "") {
		require.NoError(f.t, err)
		changes = append(changes, describe(watch.Event{Type: change.Type, Object: change.Object}))
	}
	return changes
}

func revisionOf(t *testing.T, version string) int64 {
	t.Helper()
	v, err := rv.Parse(version)
	require.NoError(t, err)
	return v.Revision()
}

func TestABackupHasTheObjectsAndTheirHistory(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		f.create("a", "b", "c")
		f.delete("c")
		f.compact(f.update("a"))
		f.update("b")
		f.delete("a")

		dir := f.backup()
		f.create("later")
		require.NoError(t, store.Check(t.Context(), dir))
		copied := openCopy(t, dir, store.ReadOnly())
		assert.Equal(t, []string{"b@7"}, brief(copied.list(options{}).Items...))
		assert.Equal(t, []string{"a@6", "b@3"}, brief(copied.list(options{ResourceVersion: "6", ResourceVersionMatch: exact}).Items...))
		assert.Equal(t, []string{"MODIFIED b@7", "DELETED a@8"}, copied.history())

		_, err := store.NewCollection(copied.db, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "events"})
		assert.ErrorContains(t, err, `kind "Event"`, "the catalogue is in it too")
	})
}

func TestABackupIsOfOneMomentWhileWritesAndCompactionGoOn(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fixture) {
		names := numbered(1500)
		require.NoError(t, f.db.Transact(t.Context(), func(tx *store.Tx) error {
			for _, name := range names {
				if _, err := f.events.In(tx).Create(newEvent("ns", name)); err != nil {
					return err
				}
			}
			return nil
		}))
		ctx, stop := context.WithCancel(t.Context())
		var writer sync.WaitGroup
		defer writer.Wait()
		defer stop()
		writer.Go(func() {
			for i := 0; ctx.Err() == nil; i++ { // each transaction keeps the sum of the counts at 0
				_ = f.db.Transact(ctx, func(tx *store.Tx) error {
					return errors.Join(addToCount(f.events.In(tx), names[i%100], +1), addToCount(f.events.In(tx), names[1400+i%7], -1))
				})
			}
		})

		for range 5 {
			before := f.db.Stats().Floor
			require.Eventually(t, func() bool { return f.db.Stats().Floor != before }, patience, time.Millisecond)
			dir := f.backup()
			require.NoError(t, store.Check(t.Context(), dir))
			var sum int32
			items := openCopy(t, dir, store.ReadOnly()).list(options{}).Items
			for _, e := range items {
				sum += e.Count
			}
			assert.Len(t, items, len(names))
			assert.Zero(t, sum)
		}
	}, store.WithHistoryLimit(4<<10))
}

func addToCount(events store.TxCollection[*corev1.Event], name string, n int32) error {
	e, err := events.Get("ns", name)
	if err == nil {
		e.Count += n
		_, err = events.Update(e)
	}
	return err
}

func TestARestoredDatabaseReusesNoVersion(t *testing.T) {
	f := onDisk(t)
	require.Equal(t, "100", f.create(numbered(99)...))
	backup := f.backup()
	for range 100 {
		f.update("e00000")
	}

	dir := t.TempDir()
	now := clocktesting.NewFakeClock(time.Date(2026, 1, 1, 0, 0, 1, 0, time.UTC))
	require.NoError(t, store.Restore(t.Context(), backup, dir, "", store.WithClock(now)))
	restored := openCopy(t, dir)
	assert.Equal(t, "2", restored.get("e00000").ResourceVersion)
	for range 150 {
		assert.Greater(t, revisionOf(t, restored.update("e00001")), int64(200))
	}
	expect(t, restored.watchFrom("200"), "ERROR 410")
	expect(t, restored.watchFrom("100"), "ERROR 410")

	restored.reopen()
	expect(t, restored.watchFrom("1000000"), "MODIFIED e00001@1000001")
	assert.Len(t, restored.list(options{}).Items, 99)
}

func TestARestoreGoesOnFromTheGreatestOfThree(t *testing.T) {
	f := inMemory(t)
	f.create("a", "b")
	backup, newYear := f.backup(), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for want, given := range map[string]struct {
		now     time.Time
		minimum string
	}{
		"4":    {time.Unix(0, 0), "2"},
		"1000": {newYear.Add(time.Millisecond), "999"},
		"5000": {newYear.Add(time.Millisecond), "5000"},
	} {
		dir := t.TempDir()
		require.NoError(t, store.Restore(t.Context(), backup, dir, given.minimum, store.WithClock(clocktesting.NewFakeClock(given.now))))
		stats := openCopy(t, dir).db.Stats()
		assert.Equal(t, []string{want, want}, []string{stats.Revision.String(), stats.Floor.String()})
	}
}

func TestBackupAndRestoreOverwriteNothing(t *testing.T) {
	f, ctx := onDisk(t), t.Context()
	f.create("a")
	backup, occupied := f.backup(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(occupied, "notes"), nil, 0o600))

	for _, dir := range []string{backup, occupied, f.dir} {
		assert.ErrorIs(t, f.db.Backup(ctx, dir), fs.ErrExist)
		assert.ErrorIs(t, store.Restore(ctx, backup, dir, ""), fs.ErrExist)
	}
	assert.NoFileExists(t, filepath.Join(occupied, "lock"))
	assert.ErrorContains(t, f.db.Backup(ctx, ""), "empty")
	assert.ErrorIs(t, store.Restore(ctx, occupied, t.TempDir(), ""), fs.ErrNotExist)
	assert.ErrorIs(t, store.Restore(ctx, f.dir, t.TempDir(), ""), store.ErrInUse)
	for _, minimum := range []string{"soon", "9223372036854775807"} {
		assert.Equal(t, 400, codeOf(t, store.Restore(ctx, backup, t.TempDir(), minimum)))
	}
	require.NoError(t, f.db.Close())
	assert.ErrorIs(t, f.db.Backup(ctx, t.TempDir()), store.ErrClosed)
}

func TestAnInterruptedCopyDoesNotOpenAndCanBeRepeated(t *testing.T) {
	f := inMemory(t)
	f.create("a")
	dir := f.backup()
	require.NoError(t, os.Rename(filepath.Join(dir, "logbook.db"), filepath.Join(dir, "logbook.db.part"))) // as just before its last step

	_, err := store.Open(dir)
	assert.ErrorIs(t, err, store.ErrDamaged)
	require.NoError(t, f.db.Backup(t.Context(), dir))
	assert.Equal(t, "2", openCopy(t, dir).get("a").ResourceVersion)
}

func TestABackupSurvivesTheLossOfEitherMetaPage(t *testing.T) {
	const pageSize = 16 << 10
	f := inMemory(t)
	f.create("a")
	for page := range 2 {
		dir := f.backup()
		data, err := os.ReadFile(filepath.Join(dir, "logbook.db"))
		require.NoError(t, err)
		clear(data[page*pageSize:][:pageSize])
		require.NoError(t, os.WriteFile(filepath.Join(dir, "logbook.db"), data, 0o600))
		assert.Equal(t, "2", openCopy(t, dir, store.ReadOnly()).get("a").ResourceVersion)
	}
}
