package cache_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/logbook/logbook/cache"
	"github.com/logbook/logbook/rv"
)

var version = rv.FromRevision

func entry(rev int64, size int, topics ...string) cache.Entry[int64] {
	return cache.Entry[int64]{Version: version(rev), Topics: topics, Size: size, Value: rev}
}

func isReady(c *cache.Cursor[int64]) bool {
	select {
	case <-c.Ready():
		return true
	default:
		return false
	}
}

func TestTheRingIsBoundedByCountAndByBytes(t *testing.T) {
	ring := cache.NewRing[int64](version(1), cache.Limits{Entries: 3, Bytes: 100})
	require.NoError(t, ring.Publish(entry(2, 10), entry(3, 10), entry(4, 10)))
	assert.Equal(t, version(1), ring.Base())
	require.NoError(t, ring.Publish(entry(5, 10)))
	assert.Equal(t, version(2), ring.Base())
	require.NoError(t, ring.Publish(entry(6, 90)))
	assert.Equal(t, version(4), ring.Base())
	require.NoError(t, ring.Publish(entry(7, 1000)))
	assert.Equal(t, version(6), ring.Base(), "the newest entry stays, however large")
}

func TestVersionsMustAscend(t *testing.T) {
	ring := cache.NewRing[int64](version(1), cache.Limits{})
	cursor := ring.Follow("", version(1))
	require.ErrorContains(t, ring.Publish(entry(3, 0), entry(2, 0)), `"2" is published after "3"`)
	assert.False(t, isReady(cursor), "none of them was added")
}

func TestAParkedCursorIsAtTheHeadAndNeverFallsOff(t *testing.T) {
	ring := cache.NewRing[int64](version(1), cache.Limits{Entries: 2, Bytes: 100})
	cursor := ring.Follow("quiet", version(1))
	for rev := int64(2); rev <= 100; rev++ {
		require.NoError(t, ring.Publish(entry(rev, 1, "busy")))
	}
	assert.False(t, isReady(cursor))
	position, atHead := cursor.Position()
	assert.Equal(t, version(100), position)
	assert.True(t, atHead)

	require.NoError(t, ring.Publish(entry(500, 1, "quiet")))
	position, atHead = cursor.Position()
	assert.Equal(t, version(499), position)
	assert.False(t, atHead)
	assert.True(t, isReady(cursor))
}

// reader is a cursor with the entries that it is still owed.
type reader struct {
	cursor *cache.Cursor[int64]
	topic  string
	owed   []int64
}

// step reads once, if a read is due, and reports whether one was.
func (r *reader) step(t *rapid.T, ring *cache.Ring[int64], batch int) bool {
	if !isReady(r.cursor) {
		require.Empty(t, r.owed, "a wake-up was lost")
		return false
	}
	values := make([]int64, batch)
	n, err := r.cursor.Read(values)
	if err != nil {
		require.ErrorIs(t, err, cache.ErrBehind)
		r.cursor.Seek(ring.Base())
		for len(r.owed) > 0 && r.owed[0] <= ring.Base().Revision() {
			r.owed = r.owed[1:]
		}
	}
	for _, value := range values[:n] {
		require.NotEmpty(t, r.owed)
		require.Equal(t, r.owed[0], value)
		r.owed = r.owed[1:]
	}
	if position, _ := r.cursor.Position(); len(r.owed) > 0 {
		require.Less(t, position.Revision(), r.owed[0], "the position overtook an entry")
	}
	return true
}

func (r *reader) drain(t *rapid.T, ring *cache.Ring[int64]) {
	for due := true; due; {
		due = r.step(t, ring, 8)
	}
}

func TestEachCursorGetsItsEntriesOnceOrIsToldItFellOff(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		head := int64(1)
		ring := cache.NewRing[int64](version(head), cache.Limits{Entries: rapid.IntRange(1, 40).Draw(t, "entries"), Bytes: 200})
		topics := rapid.SampledFrom([]string{"", "a", "b"})
		var readers []*reader
		owe := func(topic string) {
			head += rapid.Int64Range(1, 3).Draw(t, "gap")
			for _, r := range readers {
				if topic == "" || r.topic == "" || r.topic == topic {
					r.owed = append(r.owed, head)
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"publish": func(t *rapid.T) {
				for range rapid.IntRange(1, 10).Draw(t, "count") {
					topic := topics.Draw(t, "topic")
					owe(topic)
					e := entry(head, rapid.IntRange(0, 20).Draw(t, "size"))
					if topic != "" {
						e.Topics = []string{topic}
					}
					require.NoError(t, ring.Publish(e))
				}
			},
			"skip": func(*rapid.T) {
				owe("")
				ring.Skip(version(head))
			},
			"follow": func(t *rapid.T) {
				topic := topics.Draw(t, "topic")
				readers = append(readers, &reader{cursor: ring.Follow(topic, version(head)), topic: topic})
			},
			"read": func(t *rapid.T) {
				for _, r := range readers {
					r.step(t, ring, rapid.IntRange(1, 8).Draw(t, "batch"))
				}
			},
			"close": func(t *rapid.T) {
				if len(readers) > 0 {
					i := rapid.IntRange(0, len(readers)-1).Draw(t, "reader")
					readers[i].cursor.Close()
					readers = append(readers[:i], readers[i+1:]...)
				}
			},
		})
		for _, r := range readers {
			r.drain(t, ring)
		}
	})
}

func TestACrowdIsWokenToTheLastCursor(t *testing.T) {
	ring := cache.NewRing[int](rv.Version{}, cache.Limits{Entries: 1000, Bytes: 1})
	var readers sync.WaitGroup
	for range 500 {
		cursor := ring.Follow("", rv.Version{})
		readers.Go(func() {
			defer cursor.Close()
			buffer := make([]int, 8)
			for next := 1; next <= 200; {
				<-cursor.Ready()
				n, err := cursor.Read(buffer)
				assert.NoError(t, err)
				for _, value := range buffer[:n] {
					assert.Equal(t, next, value)
					next++
				}
			}
		})
	}
	for i := 1; i <= 200; i++ {
		require.NoError(t, ring.Publish(cache.Entry[int]{Version: rv.FromRevision(int64(i)), Value: i}))
	}
	readers.Wait()
}

func TestTrimDropsOnlyWhatEveryCursorHasRead(t *testing.T) {
	ring := cache.NewRing[int64](rv.FromRevision(1), cache.Limits{Entries: 10, Bytes: 10})
	cursor := ring.Follow("", rv.FromRevision(1))
	require.NoError(t, ring.Publish(entry(2, 1), entry(3, 1), entry(4, 1)))
	ring.Trim(rv.FromRevision(3))
	n, err := cursor.Read(make([]int64, 10))
	require.NoError(t, err)
	assert.Equal(t, 3, n)

	ring.Trim(rv.FromRevision(3))
	assert.Equal(t, rv.FromRevision(3), ring.Base())
	ring.Trim(rv.FromRevision(9))
	assert.Equal(t, rv.FromRevision(4), ring.Base())
	require.NoError(t, ring.Publish(entry(5, 1)))
	n, err = cursor.Read(make([]int64, 10))
	require.NoError(t, err)
	assert.Equal(t, 1, n)
}
