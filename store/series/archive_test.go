package series_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/series"
)

func (f *fixture) archive(events ...*corev1.Event) {
	f.t.Helper()
	require.NoError(f.t, f.events.Archive(f.t.Context(), func(_ *store.Tx, put func(*corev1.Event) error) error {
		for _, e := range events {
			if err := put(e); err != nil {
				return err
			}
		}
		return nil
	}))
}

// noteRows describes the timeline, with times in seconds after noon.
func (f *fixture) noteRows() (rows []string) {
	f.t.Helper()
	timeline, err := f.events.Timeline(f.t.Context(), series.Query{})
	require.NoError(f.t, err)
	for _, e := range timeline {
		rows = append(rows, fmt.Sprintf("%s x%d %v-%v", e.Message, series.Count(e), series.FirstSeen(e).Sub(noon).Seconds(), series.LastSeen(e).Sub(noon).Seconds()))
	}
	return rows
}

// saying makes an Event with count occurrences, a second apart, whose latest has the note.
type saying func(note, name string, first int, count int32) *corev1.Event

func sayingInOlderStyle(note, name string, first int, count int32) *corev1.Event {
	e := legacyEvent(name, first, count)
	e.Message = note
	return e
}

func sayingWithEventTime(note, name string, first int, count int32) *corev1.Event {
	e := series.ToCore(v1Event(name, first, count))
	e.Message = note
	return e
}

func inBothStyles(t *testing.T, test func(*testing.T, saying)) {
	t.Run("older style", func(t *testing.T) { test(t, sayingInOlderStyle) })
	t.Run("with eventTime", func(t *testing.T) { test(t, sayingWithEventTime) })
}

func TestAPatchedNoteGoesOnAsANewEvent(t *testing.T) {
	inBothStyles(t, func(t *testing.T, say saying) {
		f := onDisk(t, series.Config{Key: series.KeyWithNote})
		f.archive(say("A", "e", 0, 2))
		f.archive(say("B", "e", 0, 3))
		f.reopen()
		f.archive(say("B", "e", 0, 5))
		f.archive(say("A", "e", 0, 6))
		assert.Equal(t, []string{"A x2 0-1", "B x3 2-4", "A x1 5-5"}, f.noteRows())

		f.fold()
		f.archive(say("A", "e", 0, 7))
		f.archive(say("C", "e", 0, 8))
		assert.Equal(t, []string{"B x3 2-4", "A x4 0-6", "C x1 7-7"}, f.noteRows())

		before := f.revision()
		f.archive(say("C", "e", 0, 8))
		assert.Equal(t, before, f.revision(), "the same again changes nothing")
	})
}

func TestANotePatchedWithoutACountIsKept(t *testing.T) {
	f := inMemory(t, series.Config{Key: series.KeyWithNote})
	for _, note := range []string{"A", "B", "C"} {
		f.archive(sayingInOlderStyle(note, "e", 0, 1))
	}
	assert.ElementsMatch(t, []string{"A x1 0-0", "B x1 0-0", "C x1 0-0"}, f.noteRows())
	f.archive(sayingInOlderStyle("C", "e", 0, 5))
	assert.ElementsMatch(t, []string{"A x1 0-0", "B x1 0-0", "C x3 0-4"}, f.noteRows(), "the total is the reporter's again")
}

func TestTheLatestNoteGoesOnWhenEarlierOnesAreGone(t *testing.T) {
	f := inMemory(t, series.Config{Key: series.KeyWithNote})
	f.archive(sayingInOlderStyle("A", "e", 0, 2))
	f.archive(sayingInOlderStyle("B", "e", 0, 3))
	_, err := f.events.Core().Delete(t.Context(), "ns", "e", nil)
	require.NoError(t, err)
	f.archive(sayingInOlderStyle("B", "e", 0, 4))
	assert.Equal(t, []string{"B x2 2-3"}, f.noteRows())
}

func TestASeriesFoldedWithoutItsNotesGetsNoWorse(t *testing.T) {
	f := onDisk(t, series.Config{})
	require.NoError(t, f.put(sayingWithEventTime("A", "a", 0, 2), sayingWithEventTime("B", "b", 10, 3)))
	f.fold()
	f.config.Key = series.KeyWithNote
	f.reopen()

	f.archive(sayingWithEventTime("B", "b", 10, 4))
	f.archive(sayingWithEventTime("B", "b", 10, 5))
	f.fold()
	assert.Equal(t, []string{"A x5 0-12", "B x2 13-14"}, f.noteRows())
}

func TestAKeyThatIgnoresNotesKeepsOneEvent(t *testing.T) {
	f := inMemory(t, series.Config{Key: byReason})
	f.archive(sayingInOlderStyle("A", "e", 0, 1))
	f.archive(sayingInOlderStyle("B", "e", 0, 2))
	assert.Equal(t, []string{"B x2 0-1"}, f.noteRows())
}

func TestArchiveRefusesNil(t *testing.T) {
	f := inMemory(t, series.Config{})
	assert.ErrorContains(t, f.events.Archive(t.Context(), nil), "needs a function")
	assert.ErrorContains(t, f.events.Archive(t.Context(), func(_ *store.Tx, put func(*corev1.Event) error) error { return put(nil) }), "is nil")
	assert.Empty(t, series.KeyWithNote(nil))
	assert.Zero(t, series.FirstSeen(nil))
}

// Reporters count on under a few names and change their notes at random, with folds in between.
func TestEachNoteHasItsOwnCountAndTimes(t *testing.T) {
	inBothStyles(t, func(t *testing.T, say saying) {
		for seed := range uint64(tier.Pick(2, 6, 200)) {
			random, f := rand.New(rand.NewPCG(seed, 0)), inMemory(t, series.Config{Key: series.KeyWithNote})
			var counts [4]int32
			var notes [len(counts)]int
			saidAt := map[string][]time.Time{}
			for range 60 {
				var batch []*corev1.Event
				for _, n := range random.Perm(len(counts))[:1+random.IntN(len(counts))] {
					if random.IntN(3) == 0 {
						notes[n] = random.IntN(5)
					}
					counts[n]++
					e := say(fmt.Sprint("note ", notes[n]), fmt.Sprint("e", n), 100*n, counts[n])
					batch, saidAt[e.Message] = append(batch, e), append(saidAt[e.Message], series.LastSeen(e).UTC())
				}
				f.archive(batch...)
				if random.IntN(8) == 0 {
					f.fold()
				}

				f.requireNotes(saidAt, seed)
			}
		}
	})
}

func (f *fixture) requireNotes(saidAt map[string][]time.Time, seed uint64) {
	want := map[string]int32{}
	for note, times := range saidAt {
		want[note] = int32(len(times))
	}
	require.Equal(f.t, want, f.countsBy(func(e *corev1.Event) string { return e.Message }), "seed %d", seed)
	for _, e := range f.all() {
		require.Subset(f.t, saidAt[e.Message], []time.Time{series.FirstSeen(e).UTC(), series.LastSeen(e).UTC()}, "seed %d", seed)
	}
}
