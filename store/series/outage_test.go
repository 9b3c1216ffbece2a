package series_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/series"
)

// These tests run in a synctest bubble, so their times are exact. Writes that land
// although they seem to fail need a real etcd: see package integration.

const logTimeout = 15 * time.Second

// faultyLog is a log in memory whose appends can be slow, or fail.
type faultyLog struct {
	log.Log
	fault   atomic.Pointer[appendFault]
	appends atomic.Int64
}

type appendFault struct {
	delay time.Duration
	err   error
}

var timeOut = &appendFault{logTimeout, errs.UnknownOutcome(errors.New("no answer"))}

func (l *faultyLog) Append(g *record.Group) error {
	l.appends.Add(1)
	if fault := l.fault.Load(); fault != nil {
		time.Sleep(fault.delay)
		if fault.err != nil {
			return fault.err
		}
	}
	return l.Log.Append(g)
}

func onFaultyLog(t *testing.T, config series.Config, options ...store.Option) (*fixture, *faultyLog) {
	t.Helper()
	settings, err := access.Configure(objects.DefaultConfig(), append([]store.Option{store.WithLogger(slog.New(slog.DiscardHandler))}, options...))
	require.NoError(t, err)
	f, commitLog := &fixture{t: t}, &faultyLog{Log: log.NewMemory()}
	f.db, err = access.Open(commitLog, settings)
	require.NoError(t, err)
	storetest.Cleanup(t, f.db)
	f.events, err = series.New(f.db, config)
	require.NoError(t, err)
	return f, commitLog
}

func timeOf(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

func reportEach(r *series.Recorder, reasons, times int) {
	for i := range reasons * times {
		r.Eventf(web, nil, "Warning", fmt.Sprint("R", i%reasons), "Restart", "")
	}
}

func (f *fixture) total() (total int64) {
	for _, event := range f.all() {
		total += int64(series.Count(event))
	}
	return total
}

func (f *fixture) stamps() int {
	return len(slices.Collect(storetest.Inside(f.db).Metadata().ScanMeta("series/stamps/")))
}

func TestAnOutageStopsOneCallBrieflyAndHealsWithNoFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, commitLog := onFaultyLog(t, series.Config{FlushInterval: time.Hour})
		r := f.recorder()
		commitLog.fault.Store(timeOut)
		assert.Equal(t, 5*time.Second, timeOf(func() { backOff(r, 1) }))
		for range 60 {
			assert.Zero(t, timeOf(func() { reportEach(r, 200, 1) }))
			time.Sleep(time.Second)
		}
		assert.Positive(t, storetest.Inside(f.db).Tasks().Reporter().Failures())

		commitLog.fault.Store(nil)
		time.Sleep(logTimeout + 2*time.Second)
		assert.EqualValues(t, 1+60*200, f.total())
		assert.Zero(t, f.events.Stats().Dropped)
		r.Eventf(web, nil, "Normal", "Healed", "Restart", "")
		assert.EqualValues(t, 1, f.countsBy(byReason)["Healed"], "it is durable on return again")
	})
}

func TestEventfWaitsForALogThatIsOnlySlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, commitLog := onFaultyLog(t, series.Config{})
		commitLog.fault.Store(&appendFault{delay: 4 * time.Second})
		backOff(f.recorder(), 2)
		assert.EqualValues(t, 2, f.total())
	})
}

func TestEventfDoesNotWaitBehindAWholeFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, commitLog := onFaultyLog(t, series.Config{FlushInterval: time.Hour})
		r := f.recorder()
		reportEach(r, 600, 3)
		commitLog.fault.Store(&appendFault{delay: time.Second})
		var flush sync.WaitGroup
		flush.Go(func() { assert.NoError(t, r.Flush(t.Context())) })
		synctest.Wait()
		assert.Equal(t, 2*time.Second, timeOf(func() { backOff(r, 1) }), "the write under way, and its own")
		flush.Wait()
		assert.EqualValues(t, 1801, f.total())
	})
}

func TestFlushAndCloseTakeOneTimeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, commitLog := onFaultyLog(t, series.Config{FlushInterval: time.Hour})
		r := f.recorder()
		reportEach(r, 300, 3)
		commitLog.fault.Store(&appendFault{logTimeout, errs.Unavailable(errors.New("no answer"))})

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.Equal(t, time.Second, timeOf(func() { assert.ErrorIs(t, r.Flush(ctx), context.DeadlineExceeded) }))
		assert.Equal(t, logTimeout-time.Second, timeOf(func() { assert.ErrorContains(t, r.Flush(t.Context()), "no answer") }))
		assert.Equal(t, logTimeout, timeOf(func() { assert.ErrorContains(t, r.Flush(t.Context()), "no answer") }))
		assert.Zero(t, f.events.Stats().Dropped)

		assert.Equal(t, logTimeout, timeOf(func() { assert.ErrorContains(t, r.Close(), "occurrences were dropped: no answer") }))
		assert.EqualValues(t, 300, f.events.Stats().Dropped)
	})
}

func TestInAnOutageOnlySeriesBeyondTheMemoryBoundAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, commitLog := onFaultyLog(t, series.Config{})
		r := f.recorder()
		note := strings.Repeat("x", 1<<20)
		report := func(from, to int) {
			for i := from; i < to; i++ { // 2 MiB each, with the key, so 15 fit
				r.Legacy().Event(web, "Normal", fmt.Sprint("R", i), note)
			}
		}
		report(100, 103) // idle by the time their room is needed
		commitLog.fault.Store(timeOut)
		report(0, 1)
		assert.Zero(t, timeOf(func() { report(1, 17); report(0, 17) }))
		assert.EqualValues(t, 4, f.events.Stats().Dropped)

		commitLog.fault.Store(nil)
		time.Sleep(logTimeout)
		require.ErrorContains(t, r.Flush(t.Context()), "already holds 32 MiB")
		assert.EqualValues(t, 3+2*15, f.total())
	})
}

func TestAFullDatabaseIsRetriedOnceASecondAndEventfStillWaitsForItsWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, commitLog := onFaultyLog(t, series.Config{})
		r := f.recorder()
		commitLog.fault.Store(&appendFault{err: errs.NoRoom(errors.New("no space"))})
		reportEach(r, 200, 3)
		time.Sleep(5 * time.Second)
		before := commitLog.appends.Load()
		time.Sleep(10500 * time.Millisecond)
		assert.InDelta(t, 10, commitLog.appends.Load()-before, 1)

		commitLog.fault.Store(nil)
		backOff(r, 1)
		assert.EqualValues(t, 1, f.countsBy(byReason)["BackOff"])
		time.Sleep(time.Second)
		assert.EqualValues(t, 601, f.total())
	})
}

func TestASeriesThatCannotBeReadIsKeptAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := inMemory(t, series.Config{FlushInterval: time.Hour})
		r := f.recorder()
		backOff(r, 5)
		key := "series/names/registry/events/ns/" + f.only().Name
		setEntry := func(value string) {
			require.NoError(t, f.db.Transact(t.Context(), func(tx *store.Tx) error { access.TxMetadata(tx).SetMeta(key, []byte(value)); return nil }))
		}
		setEntry("not JSON")
		reportEach(r, 2, 3)
		require.ErrorContains(t, r.Flush(t.Context()), key)
		assert.Equal(t, map[string]int32{"BackOff": 2, "R0": 3, "R1": 3}, f.countsBy(byReason))

		setEntry("")
		time.Sleep(2 * time.Second)
		assert.EqualValues(t, 5, f.countsBy(byReason)["BackOff"])
	})
}

// callingHandler runs a function in place of logging a line.
type callingHandler struct {
	slog.Handler
	call func()
}

func (h callingHandler) Handle(context.Context, slog.Record) error {
	h.call()
	return nil
}

func onLog(call func()) store.Option {
	return store.WithLogger(slog.New(callingHandler{slog.Default().Handler(), call}))
}

func TestALoggerMayRecordEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *series.Recorder
		f := inMemory(t, series.Config{}, onLog(func() { backOff(r, 1) }))
		r = f.recorder()
		r.Eventf(web, nil, "Normal", "NoAction", "", "")
		time.Sleep(time.Second)
		require.ErrorContains(t, r.Close(), "action: Required")
		assert.Positive(t, f.countsBy(byReason)["BackOff"])
	})
}

func TestARecorderHasOneStampWhichGoesWithCloseOrAfterAWeek(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		f := onDisk(t, series.Config{})
		closed, abandoned := f.recorder(), f.recorder()
		reportEach(closed, 3, 3)
		reportEach(abandoned, 3, 1)
		assert.Equal(t, 2, f.stamps())
		require.NoError(t, closed.Close())
		assert.Equal(t, 1, f.stamps())

		for _, left := range []int{1, 0} {
			require.NoError(t, f.db.Close())
			time.Sleep(6 * day)
			f.open()
			synctest.Wait()
			assert.Equal(t, left, f.stamps())
		}
	})
}

func TestAWriterThatWaitsForOthersObeysItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := inMemory(t, series.Config{})
		f.create(legacyEvent("busy", 0, 1))
		stalled, release, runs := make(chan struct{}), make(chan struct{}), 0
		var stuck sync.WaitGroup
		stuck.Go(func() { // after three conflicts it runs alone, and then it stalls
			assert.NoError(t, f.events.Import(t.Context(), func(_ *store.Tx, put func(*corev1.Event) error) error {
				runs++
				if runs > 3 {
					close(stalled)
					<-release
					return nil
				}
				return errors.Join(put(legacyEvent("busy", 0, 100)), errorOf(f.events.Core().Update(t.Context(), legacyEvent("busy", 0, int32(1+runs)))))
			}))
		})
		<-stalled
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, f.recorder().Record(ctx, series.Occurrence{Regarding: web, Type: "Normal", Reason: "Paid", Action: "Charge"}), context.DeadlineExceeded)
		close(release)
		stuck.Wait()
	})
}

func TestALoggerMayRecordEventsAfterClose(t *testing.T) {
	var r *series.Recorder
	lines := 0
	f := inMemory(t, series.Config{}, onLog(func() {
		lines++
		if lines < 100 { // or a failure would be a stack overflow
			backOff(r, 1)
		}
	}))
	r = f.recorder()
	require.NoError(t, r.Close())
	backOff(r, 3)
	assert.Equal(t, 1, lines)
	assert.EqualValues(t, 4, f.events.Stats().Dropped)
}

func TestEachFlushThatWaitedForDroppedOccurrencesFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, commitLog := onFaultyLog(t, series.Config{FlushInterval: time.Hour})
		r := f.recorder()
		backOff(r, 3)
		commitLog.fault.Store(&appendFault{time.Second, apierrors.NewRequestEntityTooLargeError("too large")})
		var flushes sync.WaitGroup
		for range 3 {
			flushes.Go(func() { assert.ErrorContains(t, r.Flush(t.Context()), "occurrences were dropped") })
		}
		flushes.Wait()
		assert.NoError(t, r.Flush(t.Context()), "nothing was dropped since")
	})
}

// skewedClock is the time of a synctest bubble, set ahead by so much.
type skewedClock struct {
	ahead atomic.Int64
}

func (c *skewedClock) Now() time.Time                         { return time.Now().Add(time.Duration(c.ahead.Load())) }
func (c *skewedClock) After(d time.Duration) <-chan time.Time { return time.After(d) }

func TestAClockThatWasAheadDoesNotStopTheRecorder(t *testing.T) {
	for name, fault := range map[string]*appendFault{"of the interval": nil, "of a retry": {err: errs.NoRoom(errors.New("no space"))}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				clock := &skewedClock{}
				f, commitLog := onFaultyLog(t, series.Config{}, store.WithClock(clock))
				r := f.recorder()
				clock.ahead.Store(int64(365 * 24 * time.Hour))
				commitLog.fault.Store(fault)
				backOff(r, 5)
				synctest.Wait()
				clock.ahead.Store(0)
				commitLog.fault.Store(nil)

				time.Sleep(3 * time.Second)
				assert.EqualValues(t, 5, f.total())
				reportEach(r, 2, 5)
				time.Sleep(3 * time.Second)
				assert.EqualValues(t, 15, f.total())
			})
		})
	}
}
