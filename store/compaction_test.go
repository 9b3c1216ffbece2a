package store_test

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

func TestHistoryIsKeptForFiveMinutesAndThenCompacted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := inMemory(t)
		f.create("a")
		time.Sleep(90 * time.Second)
		replaced := f.update("a")

		time.Sleep(5*time.Minute - time.Second)
		assert.Equal(t, []string{"a@2"}, brief(f.list(options{ResourceVersion: "2", ResourceVersionMatch: exact}).Items...))
		f.update("a")

		time.Sleep(time.Minute)
		assert.Equal(t, replaced, f.db.Stats().Floor.String())
		expect(t, f.watchFrom("2"), "ERROR 410")
		expect(t, f.watchFrom(replaced), "MODIFIED a@4")
	})
}

func TestAHistoryLimitCompactsEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 10_000
		f := inMemory(t, store.WithHistoryLimit(limit))
		f.create("a")
		for range 1000 {
			f.update("a")
		}
		synctest.Wait()
		assert.InDelta(t, limit*0.8, f.db.Stats().HistoryBytes, limit*0.2)
	})
}

func TestAtTheSizeLimitDeletesAndCompactionMakeRoom(t *testing.T) {
	f := onDisk(t, store.WithSizeLimit(10_000))
	big := func(name string) *corev1.Event {
		e := newEvent("ns", name)
		e.Message = strings.Repeat("x", 6000)
		return e
	}
	_, err := f.events.Create(t.Context(), big("a"))
	require.NoError(t, err)
	_, err = f.events.Create(t.Context(), big("b"))
	require.ErrorIs(t, err, store.ErrFull)
	assert.Equal(t, http.StatusInsufficientStorage, codeOf(t, err))

	f.options = []store.Option{store.WithSizeLimit(10)}
	f.reopen()
	newCollection(t, f.db, widgetResource)
	f.compact(f.delete("a"))

	f.options = []store.Option{store.WithSizeLimit(10_000)}
	f.reopen()
	_, err = f.events.Create(t.Context(), big("b"))
	assert.NoError(t, err)
}

func TestTheVersionGoesOnAfterEverythingIsCompactedAway(t *testing.T) {
	f := onDisk(t)
	f.create("a")
	f.compact(f.delete("a"))
	f.reopen()
	stats := f.db.Stats()
	assert.Zero(t, stats.LiveBytes+stats.HistoryBytes)
	assert.Equal(t, "4", f.create("a"))
}

func TestTheFilesLevelOffUnderChurn(t *testing.T) {
	tier.SkipIfShort(t)
	f := onDisk(t)
	names := numbered(20)
	f.create(names...)
	churn := func(rounds int) int64 {
		for range rounds {
			for _, name := range names {
				f.modify(name, func(e *corev1.Event) { e.Count++; e.Message = strings.Repeat("x", 50_000) })
			}
			f.compact(f.db.Stats().Revision.String())
		}
		return f.db.Stats().DiskBytes
	}
	settled := churn(40) // by when both journal files have their full size
	assert.Less(t, churn(40), settled+2<<20, "after 40 MB more")
}

func TestExpiryFollowsAnInjectedClock(t *testing.T) {
	clock := testingclock.NewFakeClock(time.Time{})
	f := &fixture{t: t, resource: eventResource(), options: []store.Option{store.WithClock(clock)}}
	f.resource.TTL = time.Hour
	names := numbered(600) // more than one batch
	w := f.open().watchFrom(f.create(names...))

	clock.Step(time.Hour)
	for _, name := range names {
		assert.Contains(t, describe(next(t, w)), "DELETED "+name)
	}
}

func TestAReadOnlyDBNeitherWritesNorExpiresNorCompacts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, dir: t.TempDir(), resource: eventResource()}
		f.resource.TTL = time.Minute
		f.open().create("a")
		f.update("a")
		f.options = []store.Option{store.ReadOnly()}
		f.reopen()

		time.Sleep(time.Hour)
		expect(t, f.watchFrom("1"), "ADDED a@2", "MODIFIED a@3")
		_, err := f.events.Update(t.Context(), f.get("a"))
		require.ErrorIs(t, err, store.ErrReadOnly)
		require.ErrorIs(t, f.db.Compact(t.Context(), "2"), store.ErrReadOnly)

		f.options = nil
		f.reopen()
		expect(t, f.watchFrom("3"), "DELETED a@4")
	})
}

func TestAnEmptyDatabaseIsSmall(t *testing.T) {
	assert.InDelta(t, 250<<10, onDisk(t).db.Stats().DiskBytes, 150<<10)
}

func TestHistoryGivesWayBeforeItFillsTheDatabase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := inMemory(t, store.WithSizeLimit(10_000))
		f.create("a")
		for range 1000 {
			f.update("a")
			synctest.Wait()
		}
		assert.Greater(t, f.db.Stats().HistoryBytes, int64(5000))
	})
}
