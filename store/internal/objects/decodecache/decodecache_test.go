package decodecache

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// fixture is a cache, and the live records that an engine would have.
type fixture struct {
	*Cache
	t       *testing.T
	owner   *Owner
	decodes atomic.Int64

	engineMu sync.Mutex
	head     int64
	live     map[string]*record.Record
}

// objectBytes is about what an entry takes whose value is 10,000 bytes.
const objectBytes = 11_000

func newFixture(t *testing.T, limit int64) *fixture {
	f := &fixture{t: t, live: map[string]*record.Record{}}
	f.Cache = New(limit, func(key string) *record.Record {
		f.engineMu.Lock()
		defer f.engineMu.Unlock()
		return f.live[key]
	})
	f.owner, _ = f.Acquire(Decoding{})
	t.Cleanup(f.checkAccounts)
	return f
}

func (f *fixture) checkAccounts() {
	var bytes int64
	for i, e := range f.residents.entries {
		assert.EqualValues(f.t, i, e.position)
		assert.Same(f.t, f.live[e.record.Key], e.record, "a resident is live")
	}
	for _, e := range append(f.recents.queue, f.residents.entries...) {
		assert.Same(f.t, e, entryOf(e.record, e.key))
		bytes += e.size.Load()
	}
	assert.Equal(f.t, bytes, f.Bytes())
	assert.LessOrEqual(f.t, bytes, f.limit)
	assert.Len(f.t, f.recents.byID, len(f.recents.queue))
	assert.Empty(f.t, f.loads)
}

func (f *fixture) write(key string, size int) *record.Record {
	f.engineMu.Lock()
	defer f.engineMu.Unlock()
	f.head++
	r := &record.Record{Rev: f.head, Key: key, Value: make([]byte, size)}
	if prev := f.live[key]; prev != nil {
		f.Replaced(prev)
	}
	f.live[key] = r
	return r
}

func (f *fixture) writeMany(prefix string, count int) (records []*record.Record) {
	for i := range count {
		records = append(records, f.write(fmt.Sprint(prefix, i), 10_000))
	}
	return records
}

func (f *fixture) key(r *record.Record) Key {
	return Key{Owner: f.owner, ShownRev: r.Rev}
}

// load returns how many of the records had to be decoded.
func (f *fixture) load(purpose Purpose, records ...*record.Record) (decodes int) {
	for _, r := range records {
		obj, _, err := f.Load(f.t.Context(), r, f.key(r), purpose, func() (runtime.Object, error) {
			decodes++
			return &corev1.Event{Count: int32(r.Rev), Message: strings.Repeat("x", len(r.Value))}, nil
		})
		if assert.NoError(f.t, err) {
			assert.EqualValues(f.t, r.Rev, obj.(*corev1.Event).Count)
		}
	}
	return decodes
}

func TestAListThatIsTooLongKeepsThePartThatFits(t *testing.T) {
	f := newFixture(t, 100*objectBytes)
	records := f.writeMany("", 300)
	assert.Equal(t, 300, f.load(ForRead, records...))
	kept := len(f.residents.entries)
	assert.InDelta(t, 100, kept, 5)
	for range 5 {
		assert.Equal(t, 300-kept, f.load(ForRead, records...))
	}
}

func TestAScanDoesNotFlushWhatIsInUse(t *testing.T) {
	f := newFixture(t, 100*objectBytes)
	hot, scanned := f.writeMany("hot", 80), f.writeMany("scanned", 1000)
	f.load(ForRead, hot...)
	for range 3 {
		f.load(ForRead, scanned...)
		assert.Zero(t, f.load(ForRead, hot...))
	}
}

func TestWhatIsNoLongerReadGivesWay(t *testing.T) {
	f := newFixture(t, 100*objectBytes)
	f.load(ForRead, f.writeMany("old", 100)...)
	wanted := f.writeMany("wanted", 50)
	for range 3 {
		f.load(ForRead, wanted...)
	}
	assert.Zero(t, f.load(ForRead, wanted...))
}

func TestAnObjectIsKeptIfItFitsTheLimit(t *testing.T) {
	f := newFixture(t, 1<<20)
	large, tooLarge := f.write("large", 900<<10), f.write("too large", 1<<20)
	assert.Equal(t, 1, f.load(ForRead, large, large))
	assert.Equal(t, 2, f.load(ForChange, tooLarge, tooLarge, large))
}

func TestAChangeIsKeptInAFullCacheAndFoundByACopyOfItsRecord(t *testing.T) {
	f := newFixture(t, 100*objectBytes)
	f.owner.AddWatchers(1)
	f.load(ForRead, f.writeMany("", 200)...)
	change := f.write("changed", 10_000)
	fromLog := func() *record.Record { return &record.Record{Rev: change.Rev, Key: change.Key, Value: change.Value} }
	assert.Equal(t, 1, f.load(ForChange, fromLog(), change, fromLog()))

	f.write("changed", 1)
	assert.Zero(t, f.load(ForChange, change, fromLog()), "a watcher with a selector needs the replaced version")
	f.Compacted(f.head)
	assert.Nil(t, firstEntry(change))
}

func TestConcurrentMissesShareOneDecodingButNotItsFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 1<<20)
		r, outcomes := f.write("a", 1), make(chan error)
		load := func(ctx context.Context) error {
			_, _, err := f.Load(ctx, r, f.key(r), ForRead, func() (runtime.Object, error) {
				f.decodes.Add(1)
				return &corev1.Event{}, <-outcomes
			})
			return err
		}
		var failures atomic.Int64
		for range 20 {
			go func() {
				if load(t.Context()) != nil {
					failures.Add(1)
				}
			}()
		}
		synctest.Wait()
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		assert.ErrorIs(t, load(ended), context.Canceled)

		assert.EqualValues(t, 1, f.decodes.Load())

		outcomes <- errors.New("the first caller's request has ended")
		synctest.Wait()
		assert.EqualValues(t, 20, f.decodes.Load(), "the others try at once, and not in turn")
		close(outcomes)
		synctest.Wait()
		assert.EqualValues(t, 1, failures.Load())
	})
}

func TestConcurrentMissesShareADecodingThatSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 1<<20)
		r, proceed := f.write("a", 1), make(chan struct{})
		for range 20 {
			go func() {
				_, _, err := f.Load(t.Context(), r, f.key(r), ForRead, func() (runtime.Object, error) {
					f.decodes.Add(1)
					<-proceed
					return &corev1.Event{}, nil
				})
				assert.NoError(t, err)
			}()
		}
		synctest.Wait()
		close(proceed)
		synctest.Wait()
		assert.EqualValues(t, 1, f.decodes.Load())
	})
}

func TestAListOfOldVersionsLeavesWhatWatchersNeed(t *testing.T) {
	f := newFixture(t, 100*objectBytes)
	old, wanted := f.writeMany("listed", 50), f.writeMany("watched", 5)
	f.writeMany("listed", 50)
	f.writeMany("watched", 5)
	assert.Equal(t, 5, f.load(ForChange, wanted...))
	assert.Equal(t, 50, f.load(ForRead, old...))
	assert.Zero(t, f.load(ForChange, wanted...))
}

func TestAPanicEndsItsLoad(t *testing.T) {
	f := newFixture(t, 1<<20)
	r := f.write("a", 1)
	require.Panics(t, func() {
		_, _, _ = f.Load(t.Context(), r, f.key(r), ForRead, func() (runtime.Object, error) { panic("broken") })
	})
	assert.Equal(t, 1, f.load(ForRead, r, r))
}

// The fixture checks the accounts at the end.
func TestTheAccountsHoldUnderConcurrentUse(t *testing.T) {
	f := newFixture(t, 20*objectBytes)
	f.owner.AddWatchers(1)
	var workers sync.WaitGroup
	for worker := range uint64(4) {
		random := rand.New(rand.NewPCG(tier.Seed(t), worker))
		workers.Go(func() {
			var seen []*record.Record
			for range tier.Pick(1000, 3000, 100_000) {
				seen = append(seen, f.write(fmt.Sprint(random.IntN(60)), random.IntN(20_000)))
				seen = seen[max(0, len(seen)-20):]
				r := seen[random.IntN(len(seen))]
				f.load(Purpose(random.IntN(2)), r, &record.Record{Rev: r.Rev, Key: r.Key, Value: r.Value})
				if e := f.Get(r, f.key(r)); e != nil {
					f.KeepEncoding(e, fmt.Sprint(random.IntN(6)), r.Value)
				}
				if random.IntN(100) == 0 {
					f.Compacted(r.Rev)
				}
			}
		})
	}
	workers.Wait()
}
