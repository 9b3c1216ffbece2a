package series_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/series"
)

func sized(name, eventType string, first, bytes int) *corev1.Event {
	event := legacyEvent(name, first, 1)
	event.Type, event.Message = eventType, strings.Repeat("x", bytes)
	return event
}

func TestPastTheBudgetTheOldestLeaveAndOtherResourcesStayWritable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := tier.Pick(400, 1000, 10_000)
		budget := int64(events) * 1000
		// All the Events together would fill the database twice over.
		f := inMemory(t, series.Config{Budget: budget}, store.WithSizeLimit(10*budget))
		pods, err := store.NewCollection(f.db, store.Resource[*corev1.Pod]{APIVersion: "v1", Name: "pods"})
		require.NoError(t, err)
		w, err := f.events.Core().Watch(t.Context(), "", metav1.ListOptions{})
		require.NoError(t, err)

		deleted := 0
		for i := range events {
			name := fmt.Sprintf("e%05d", i)
			f.create(sized(name, "Normal", i, 20_000))
			require.NoError(t, errorOf(pods.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}})))
			for synctest.Wait(); len(w.ResultChan()) > 0; {
				if event := <-w.ResultChan(); event.Type == watch.Deleted {
					require.Equal(t, fmt.Sprintf("e%05d", deleted), event.Object.(*corev1.Event).Name)
					deleted++
				}
			}
		}
		stats := f.events.Stats()
		assert.InDelta(t, budget-10_500, stats.Bytes, 10_500)
		assert.Equal(t, series.Stats{Events: int64(events - deleted), Bytes: stats.Bytes, Evicted: int64(deleted)}, stats)
	})
}

func TestNormalGoesBeforeWarningAndAnEventSeenAgainGoesLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := inMemory(t, series.Config{Budget: 3800})
		f.create(sized("warning", "Warning", 0, 1000), sized("again", "Normal", 1, 1000), sized("once", "Normal", 2, 1000))
		require.NoError(t, errorOf(f.events.Core().Update(t.Context(), sized("again", "Normal", 3, 1000))))
		for i, want := range [][]string{{"again", "w0", "warning"}, {"w0", "w1", "warning"}, {"w0", "w1", "w2"}} {
			f.create(sized(fmt.Sprint("w", i), "Warning", 10+i, 1000))
			synctest.Wait()
			assert.Equal(t, want, names(f.all()))
		}
	})
}

func TestAWriterCannotOutrunTheBudget(t *testing.T) {
	const budget, size = 100_000, 1000
	f := inMemory(t, series.Config{Budget: budget})
	for i := range tier.Pick(500, 1500, 5000) {
		f.create(sized(fmt.Sprint("e", i), "Normal", i, size))
		require.Less(t, f.events.Stats().Bytes, int64(budget*5/4+2*size))
	}
}

func TestASmallerBudgetAppliesOnOpening(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := onDisk(t, series.Config{})
		f.create(sized("a", "Normal", 0, 1000), sized("b", "Normal", 1, 1000))
		f.config.Budget = 1500
		f.reopen()
		synctest.Wait()
		assert.Equal(t, []string{"b"}, names(f.all()))
	})
}
