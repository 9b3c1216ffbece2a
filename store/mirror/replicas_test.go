package mirror_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/fake"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/base/tasks"
	"github.com/logbook/logbook/store/internal/log"
	"github.com/logbook/logbook/store/internal/objects"
	"github.com/logbook/logbook/store/internal/testing/storetest"
	"github.com/logbook/logbook/store/internal/testing/tier"
	"github.com/logbook/logbook/store/mirror"
	"github.com/logbook/logbook/store/series"
)

func TestTwoMirrorsStoreEachChangeOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east, db := newCluster(t, "east"), openDB(t)
		mirrors := []*mirror.Mirror[*corev1.ConfigMap]{newMirror(t, db, east.source()), newMirror(t, db, east.source())}
		want := []string{"ADDED east.a=0"}
		east.set("a", "0")
		write := func(times int) {
			for range times {
				east.set("a", fmt.Sprint(len(want)))
				want = append(want, fmt.Sprint("MODIFIED east.a=", len(want)))
				pass(100 * time.Millisecond)
			}
		}
		write(50)
		if statusOf(t, mirrors[0], "east").State == mirror.Standby {
			mirrors[0], mirrors[1] = mirrors[1], mirrors[0]
		}
		assert.Equal(t, mirror.Watching, statusOf(t, mirrors[0], "east").State)
		assert.Equal(t, mirror.Standby, statusOf(t, mirrors[1], "east").State)

		mirrors[0].Close()
		write(50)
		assert.Equal(t, want, history(t, mirrors[1], ""))
		assert.Zero(t, statusOf(t, mirrors[1], "east").Failures)
		assert.Equal(t, 1, east.pagesServed())
	})
}

func TestTwoMirrorsConvergeUnderChurn(t *testing.T) {
	tier.SkipIfShort(t)
	for seed := range tier.Pick[uint64](1, 2, 20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, db := newChurn(t, seed), openDB(t)
				mirrors := []*mirror.Mirror[*corev1.ConfigMap]{newMirror(t, db, c.sources()...), newMirror(t, db, c.sources()...)}
				for round := range 6 {
					c.run(150)
					mirrors[round%2].Close()
					mirrors[round%2] = newMirror(t, db, c.sources()...)
				}
				c.requireConverged(mirrors[0])
				requireOnlyForward(t, mirrors[0])
			})
		})
	}
}

func TestAnOldListCannotUndoWhatAnotherMirrorStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east, db := newCluster(t, "east"), openDB(t)
		east.set("a", "old")
		east.set("b", "old")
		slow, resume := newMirror(t, db), make(chan struct{})
		mirror.InterceptCommits(slow, func(commit func() error) error { <-resume; return commit() })
		require.NoError(t, slow.Follow(east.source()))
		synctest.Wait()

		east.set("a", "new")
		east.delete("b")
		newMirror(t, db, east.source()).Close()
		close(resume)
		settle()
		assert.Equal(t, []string{"ADDED east.a=new"}, history(t, slow, ""))
		assert.Equal(t, mirror.Watching, statusOf(t, slow, "east").State)
	})
}

func TestTwoSlowListsDoNotKeepRestartingEachOther(t *testing.T) {
	tier.SkipIfShort(t)
	synctest.Test(t, func(t *testing.T) {
		var seed []runtime.Object
		for i := range 2100 {
			seed = append(seed, configMap(fmt.Sprint("c", i), "1"))
		}
		east, db := newCluster(t, "east", fake.WithObjects(seed...)), openDB(t)
		east.Inject(fake.Fault{Match: lists, Delay: 5 * time.Second})
		first, second := newMirror(t, db), newMirror(t, db)
		require.NoError(t, first.Follow(east.source()))
		pass(7 * time.Second)
		follow(t, second, east.source())
		require.NoError(t, first.WaitForSync(t.Context()))
		assert.Len(t, history(t, first, ""), len(seed))
		assert.EqualValues(t, 2, statusOf(t, first, "east").Lists+statusOf(t, second, "east").Lists)
	})
}

func TestWritesOfUnknownOutcomeNeitherRepeatNorLose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		east, random := newCluster(t, "east"), rand.New(rand.NewPCG(1, 0))
		m := newMirror(t, openDB(t))
		var late func() error
		mirror.InterceptCommits(m, func(commit func() error) error {
			if late != nil { // it lands after the mirror has read its position again
				_, late = late(), nil
			}
			switch random.IntN(8) {
			case 0:
			case 1:
				_ = commit()
			case 2:
				late = commit
			default:
				return commit()
			}
			return store.ErrUnknownOutcome
		})
		follow(t, m, east.source())
		var want []string
		for i := range 100 {
			east.set("a", fmt.Sprint(i))
			east.delete("a")
			want = append(want, fmt.Sprint("ADDED east.a=", i), fmt.Sprint("DELETED east.a=", i))
			pass(time.Second)
		}
		pass(time.Minute)
		assert.Equal(t, want, history(t, m, ""))
		assert.Greater(t, statusOf(t, m, "east").Failures, int64(20))
	})
}

// narrowLog refuses large appends, as a log on etcd does.
type narrowLog struct {
	log.Log
	refused atomic.Int64
}

func (l *narrowLog) Append(g *record.Group) error {
	if len(g.Records)+len(g.Meta) > 20 {
		l.refused.Add(1)
		return apierrors.NewRequestEntityTooLargeError("more than 20 operations")
	}
	return l.Log.Append(g)
}

func openNarrowDB(t *testing.T) (*store.DB, *narrowLog) {
	narrow, config := &narrowLog{Log: log.NewMemory()}, objects.DefaultConfig()
	config.Reporter = tasks.NewReporter(slog.New(slog.DiscardHandler))
	db, err := access.Open(narrow, config)
	require.NoError(t, err)
	storetest.Cleanup(t, db)
	return db, narrow
}

func TestTransactionsThatAreTooLargeAreHalved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 300
		var seed []runtime.Object
		for i := range count {
			seed = append(seed, event(fmt.Sprint("e", i), i, 2))
		}
		east := newCluster(t, "east", fake.WithObjects(seed...))
		db, log := openNarrowDB(t)
		m, events, err := mirror.NewEventArchive(db, series.Config{})
		require.NoError(t, err)
		follow(t, m, east.source())
		assert.Len(t, all(t, m, metav1.ListOptions{}), count)
		assert.Zero(t, statusOf(t, m, "east").Skipped)
		assert.Positive(t, log.refused.Load())

		require.NoError(t, errorOf(events.Fold(t.Context())))
		assert.Equal(t, map[string][]int32{"east": {2 * count}}, counts(t, events))

		require.NoError(t, m.Purge(t.Context(), "east"))
		require.NoError(t, errorOf(events.Fold(t.Context())), "forgetting the folded names")
		assert.Empty(t, counts(t, events))

		follow(t, m, east.source())
		tight, err := series.New(db, series.Config{Budget: 2000})
		require.NoError(t, err)
		synctest.Wait()
		assert.LessOrEqual(t, tight.Stats().Bytes, int64(2000))
		assert.Greater(t, tight.Stats().Evicted, int64(count-10))
	})
}
