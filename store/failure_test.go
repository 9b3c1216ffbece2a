package store_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

// logLines is a logger's output, safe to read while it is written.
type logLines struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logLines) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logLines) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logLines) option() store.Option {
	return store.WithLogger(slog.New(slog.NewTextHandler(l, nil)))
}

// faultyClock is the time of a synctest bubble, unless it is set ahead or made to panic.
type faultyClock struct {
	ahead  atomic.Int64
	panics atomic.Bool
}

func (c *faultyClock) Now() time.Time {
	if c.panics.Load() {
		panic("no time")
	}
	return time.Now().Add(time.Duration(c.ahead.Load()))
}

func (c *faultyClock) After(d time.Duration) <-chan time.Time {
	c.Now()
	return time.After(d)
}

const year = 365 * 24 * time.Hour

func TestAClockThatWasAheadStopsNeitherCompactionNorExpiry(t *testing.T) {
	for _, reopen := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			clock := &faultyClock{}
			f := &fixture{t: t, dir: t.TempDir(), resource: eventResource(), options: []store.Option{store.WithClock(clock)}}
			f.resource.TTL = time.Hour
			f.open()
			clock.ahead.Store(int64(year))
			f.create("a", "b")
			f.update("a")
			clock.ahead.Store(0)
			last := f.update("b")
			if reopen {
				f.reopen()
			}

			time.Sleep(4 * time.Minute)
			assert.Equal(t, "1", f.db.Stats().Floor.String(), "the retention still holds")
			time.Sleep(4 * time.Minute)
			assert.Equal(t, last, f.db.Stats().Floor.String())
			assert.EqualValues(t, 2, f.db.Stats().Objects, "and so does the TTL")
			time.Sleep(time.Hour)
			assert.Zero(t, f.db.Stats().Objects)
		})
	}
}

func TestAClockThatWasBehindCostsNoObjectAndNoHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := &faultyClock{}
		f := &fixture{t: t, resource: eventResource(), options: []store.Option{store.WithClock(clock), store.WithRetention(time.Hour)}}
		f.resource.TTL = 2 * time.Hour
		f.open()
		f.create("a")
		f.update("a")
		clock.ahead.Store(-int64(year))
		time.Sleep(5 * time.Minute)
		clock.ahead.Store(0)

		time.Sleep(50 * time.Minute)
		assert.Equal(t, "1", f.db.Stats().Floor.String())
		time.Sleep(time.Hour)
		assert.EqualValues(t, 1, f.db.Stats().Objects)
		time.Sleep(6 * time.Minute)
		assert.Zero(t, f.db.Stats().Objects)
	})
}

func TestTimersRecoverWhenAnInjectedClockIsSetBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		clock := testingclock.NewFakeClock(start)
		f := inMemory(t, store.WithClock(clock))
		f.create("a")
		clock.Step(year)
		f.update("a")
		synctest.Wait()
		clock.SetTime(start)
		last := f.update("a")
		for range 7 {
			synctest.Wait()
			clock.Step(time.Minute)
		}
		synctest.Wait()
		assert.Equal(t, last, f.db.Stats().Floor.String())
	})
}

func TestWritesFailWhileTheClockPanicsAndThenResume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock, logged := &faultyClock{}, &logLines{}
		f := inMemory(t, store.WithClock(clock), logged.option())
		f.create("a")
		w := f.watch(options{ResourceVersion: "2", AllowWatchBookmarks: true})

		clock.panics.Store(true)
		_, err := f.events.Delete(t.Context(), "ns", "a", nil) // which reads the clock only in its commit
		assert.ErrorContains(t, err, "the clock panicked: no time")
		assert.Error(t, storetest.Inside(f.db).Tasks().CheckWritable(t.Context()), "the health check")
		time.Sleep(10 * time.Minute) // in which every background task reads it
		assert.Equal(t, 1, strings.Count(logged.String(), "the clock panicked"))
		assert.Positive(t, f.db.Stats().BackgroundFailures)
		w.Stop()

		clock.panics.Store(false)
		deleted := f.delete("a")
		time.Sleep(10 * time.Minute)
		assert.Equal(t, deleted, f.db.Stats().Floor.String())
	})
}

// faultyCodec fails or panics in Decode, for as long as it is told to.
type faultyCodec struct {
	store.Codec[*corev1.Event]
	fault   atomic.Pointer[func(*corev1.Event) error]
	decodes atomic.Int64
}

func (c *faultyCodec) Decode(data []byte) (*corev1.Event, error) {
	c.decodes.Add(1)
	e, err := c.Codec.Decode(data)
	if fault := c.fault.Load(); fault != nil && err == nil {
		err = (*fault)(e)
	}
	return e, err
}

// withFaultyCodec opens a second collection on the Events of f.
func withFaultyCodec(f *fixture) (*store.Collection[*corev1.Event], *faultyCodec) {
	resource := f.events.Resource()
	faulty := &faultyCodec{Codec: resource.Codec}
	resource.Codec = faulty
	return newCollection(f.t, f.db, resource), faulty
}

func TestAPanicInACodecEndsOnlyTheCallThatMetIt(t *testing.T) {
	f := inMemory(t, (&logLines{}).option())
	events, faulty := withFaultyCodec(f)
	faulty.fault.Store(new(func(*corev1.Event) error { panic("bad codec") }))
	for _, selector := range []string{"", "reason=Any"} {
		w, err := events.Watch(t.Context(), "ns", options{FieldSelector: selector, ResourceVersion: f.db.Stats().Revision.String()})
		require.NoError(t, err)
		f.create(fmt.Sprint("e", len(selector)))
		expect(t, w, "ERROR 500", closed)

		_, err = events.List(t.Context(), "ns", options{FieldSelector: selector})
		assert.ErrorContains(t, err, "the codec panicked: bad codec")
	}
	faulty.fault.Store(nil)
	assert.NoError(t, errorOf(events.List(t.Context(), "ns", options{})))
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

func TestAnIndexSurvivesAFailedDecodeAndReportsIt(t *testing.T) {
	logged := &logLines{}
	for _, logger := range []store.Option{logged.option(), onLog(func() { panic("bad logger") })} {
		synctest.Test(t, func(t *testing.T) {
			f := inMemory(t, logger, store.WithDecodedLimit(1))
			f.create(numbered(100)...)
			events, faulty := withFaultyCodec(f)
			listRare := func() (names []string, decodes int64) {
				before := faulty.decodes.Load()
				list, err := events.List(t.Context(), "ns", options{FieldSelector: "reason=Rare"})
				require.NoError(t, err)
				return brief(list.Items...), faulty.decodes.Load() - before
			}
			listRare()

			faulty.fault.Store(new(func(*corev1.Event) error { return errors.New("the key service is away") }))
			version := f.modify("e00007", func(e *corev1.Event) { e.Reason = "Rare" })
			f.update("e00008")
			synctest.Wait()
			faulty.fault.Store(nil)
			assert.Positive(t, f.db.Stats().BackgroundFailures)

			names, decodes := listRare()
			assert.Equal(t, []string{"e00007@" + version}, names)
			assert.EqualValues(t, 2, decodes, "only the objects that could not be indexed are read")
			time.Sleep(time.Minute)
			names, decodes = listRare()
			assert.Equal(t, []string{"e00007@" + version}, names)
			assert.EqualValues(t, 1, decodes, "they have been indexed since")
		})
	}
	assert.Contains(t, logged.String(), "the key service is away")
}

func TestALoggerMayUseTheIndexThatItIsToldAbout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f *fixture
		var events *store.Collection[*corev1.Event]
		listed := make(chan error, 1)
		f = inMemory(t, onLog(sync.OnceFunc(func() {
			f.create("logged")
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			listed <- errorOf(events.List(ctx, "other", options{FieldSelector: "reason=Any"}))
		})))
		events, faulty := withFaultyCodec(f)
		require.NoError(t, errorOf(events.List(t.Context(), "ns", options{FieldSelector: "reason=Any"})))

		faulty.fault.Store(new(func(*corev1.Event) error { return errors.New("the key service is away") }))
		f.create("a")
		assert.NoError(t, <-listed)
	})
}

func allocatedBytes(work func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

func TestABadSelectorIsRefusedCheaplyAndBriefly(t *testing.T) {
	f := inMemory(t)
	values := "-" + strings.Join(numbered(1000), ",-")
	for _, opts := range []options{
		{LabelSelector: "a in (" + values + ")"},
		{LabelSelector: "a notin (" + strings.ReplaceAll(values, "-", "x/") + ")"},
		{FieldSelector: values},
		{FieldSelector: strings.Repeat("x", 10_000) + "=1"},
		{LabelSelector: strings.Repeat("a,", 1<<20) + "a"},
	} {
		var err error
		assert.Less(t, allocatedBytes(func() { _, err = f.events.List(t.Context(), "ns", opts) }), int64(1<<20))
		assert.Equal(t, http.StatusBadRequest, codeOf(t, err))
		assert.Less(t, len(err.Error()), 1000)
	}
}

func TestOpeningACollectionCostsTheSameHoweverManyThereAre(t *testing.T) {
	f, opened := inMemory(t), 0
	open := func(count int) {
		for range count {
			opened++
			newCollection(t, f.db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: fmt.Sprint("r", opened)})
		}
	}
	first := allocatedBytes(func() { open(100) })
	open(1000)
	assert.Less(t, allocatedBytes(func() { open(100) }), 2*first)
}
