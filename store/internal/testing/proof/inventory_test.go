package proof_test

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

// inventory fills and empties a database through the public API, and knows what it must hold.
type inventory struct {
	t       testing.TB
	random  *rand.Rand
	dir     string
	options []store.Option
	size    func() int // of the next object
	batch   int        // how many objects a transaction writes

	db      *store.DB
	maps    configMaps
	stored  map[string]storedObject
	created int
	peak    int64 // the greatest length of the files together, after any write
}

type storedObject struct {
	version string
	size    int
}

// objectMix is a way to choose the sizes of objects.
type objectMix struct {
	name  string
	batch int
	size  func(*rand.Rand) int
}

func fixedSize(size, batch int) objectMix {
	return objectMix{fmt.Sprint(size, " bytes"), batch, func(*rand.Rand) int { return size }}
}

// anySize gives as many objects between 1 and 2 kB as between 128 and 256.
var anySize = objectMix{"any size", 1, func(random *rand.Rand) int {
	least := 1000 << random.IntN(8)
	return least + random.IntN(least)
}}

func newInventory(t testing.TB, dir string, mix objectMix, options ...store.Option) *inventory {
	t.Helper()
	v := &inventory{t: t, random: newRandom(t), dir: dir, batch: mix.batch, stored: map[string]storedObject{}}
	v.size = func() int { return mix.size(v.random) }
	v.options = append([]store.Option{store.WithLogger(slog.New(slog.DiscardHandler)), store.WithRetention(time.Hour)}, options...)
	storetest.CleanupDir(t, dir)
	v.open()
	return v
}

func (v *inventory) open() {
	v.t.Helper()
	db, err := store.Open(v.dir, v.options...)
	require.NoError(v.t, err)
	storetest.Cleanup(v.t, db)
	v.db = db
	v.maps, err = store.NewCollection(db, store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps"})
	require.NoError(v.t, err)
	v.verify()
}

func (v *inventory) restart() {
	v.t.Helper()
	require.NoError(v.t, v.db.Close())
	v.open()
}

func contentOf(name string, size int) string {
	return strings.Repeat("<"+name+">", size/len(name)+1)[:size]
}

func (v *inventory) verify() {
	v.t.Helper()
	list, err := v.maps.List(v.t.Context(), "", metav1.ListOptions{})
	require.NoError(v.t, err)
	found := map[string]storedObject{}
	for _, m := range list.Items {
		found[m.Name] = storedObject{m.ResourceVersion, len(m.Data["text"])}
		isIntact := m.Data["text"] == contentOf(m.Name, found[m.Name].size) // a diff would be too long to read
		require.True(v.t, isIntact, "%s has the wrong content", m.Name)
	}
	require.True(v.t, maps.Equal(v.stored, found), "%d objects were acknowledged, and %d are there, or at other versions", len(v.stored), len(found))
	require.NoError(v.t, storetest.Inside(v.db).Tasks().CheckWritable(v.t.Context()), "which is what liveness asks")
}

// put creates or replaces objects in one transaction, and reports whether there was room.
func (v *inventory) put(names ...string) bool {
	v.t.Helper()
	written := make([]*corev1.ConfigMap, len(names))
	err := v.db.Transact(v.t.Context(), func(tx *store.Tx) (err error) {
		for i := 0; i < len(names) && err == nil; i++ {
			write := v.maps.In(tx).Create
			old, exists := v.stored[names[i]]
			if exists {
				write = v.maps.In(tx).Update
			}
			written[i], err = write(&corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: "generated", Name: names[i], Labels: map[string]string{"after": old.version}},
				Data:       map[string]string{"text": contentOf(names[i], v.size())},
			})
		}
		return err
	})
	v.peak = max(v.peak, lengthOfFiles(v.t, v.dir))
	if err != nil {
		requireFull(v.t, err)
		return false
	}
	for _, m := range written {
		v.stored[m.Name] = storedObject{m.ResourceVersion, len(m.Data["text"])}
	}
	return true
}

func requireFull(t testing.TB, err error) {
	t.Helper()
	require.ErrorIs(t, err, store.ErrFull)
	require.EqualValues(t, http.StatusInsufficientStorage, errs.Status(err).Code)
	require.NotErrorIs(t, err, store.ErrUnknownOutcome)
}

func (v *inventory) create() bool {
	v.t.Helper()
	names := make([]string, v.batch)
	for i := range names {
		v.created++
		names[i] = fmt.Sprintf("object-%07d", v.created)
	}
	return v.put(names...)
}

// fill creates objects until one is refused, and returns the live bytes.
func (v *inventory) fill() int64 {
	v.t.Helper()
	for v.create() {
	}
	v.verify()
	return v.db.Stats().LiveBytes
}

// some returns a share of the objects at random, in batches.
func (v *inventory) some(share float64) [][]string {
	names := slices.Sorted(maps.Keys(v.stored))
	v.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return slices.Collect(slices.Chunk(names[:int(share*float64(len(names)))], v.batch))
}

// update replaces a share of the objects, and returns how many transactions were refused.
func (v *inventory) update(share float64) (refused int) {
	v.t.Helper()
	for _, names := range v.some(share) {
		if !v.put(names...) {
			refused++
		}
	}
	return refused
}

// delete must succeed however full the disk is.
func (v *inventory) delete(share float64) {
	v.t.Helper()
	for _, names := range v.some(share) {
		require.NoError(v.t, v.db.Transact(v.t.Context(), func(tx *store.Tx) error {
			for _, name := range names {
				if _, err := v.maps.In(tx).Delete("generated", name, nil); err != nil {
					return err
				}
			}
			return nil
		}))
		for _, name := range names {
			delete(v.stored, name)
		}
		v.peak = max(v.peak, lengthOfFiles(v.t, v.dir))
	}
}

// compact must too.
func (v *inventory) compact() {
	v.t.Helper()
	require.NoError(v.t, v.db.Compact(v.t.Context(), v.db.Stats().Revision.String()))
	require.Zero(v.t, v.db.Stats().HistoryBytes)
	v.peak = max(v.peak, lengthOfFiles(v.t, v.dir))
}

func (v *inventory) isFull() bool {
	return storetest.Inside(v.db).Space().Full
}

// lengthOfFiles takes the least of a few sums, as space may move from one file to another during each.
func lengthOfFiles(t testing.TB, dir string) int64 {
	t.Helper()
	var sums [3]int64
	for i := range sums {
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		for _, entry := range entries {
			info, err := entry.Info()
			require.NoError(t, err)
			sums[i] += info.Size()
		}
	}
	return slices.Min(sums[:])
}

// fillAndRecover is what must work on any full disk, with no help from outside. It
// returns the live bytes at the first refusal, and the least at any later one.
func (v *inventory) fillAndRecover(rounds int) (first, least int64) {
	v.t.Helper()
	first = v.fill()
	require.True(v.t, v.isFull())
	w, err := v.maps.Watch(v.t.Context(), "", metav1.ListOptions{ResourceVersion: v.db.Stats().Revision.String()})
	require.NoError(v.t, err)
	v.delete(1.5 / float64(len(v.stored)))
	require.EqualValues(v.t, "DELETED", (<-w.ResultChan()).Type)
	w.Stop()

	least = first
	for round := range rounds {
		v.fill()
		if round%2 == 0 {
			v.restart()
		}
		v.delete([]float64{0.5, 0.25, 0.1, 0.9}[round%4])
		if round%3 == 2 {
			v.compact()
		}
		v.update(0.5)
		least = min(least, v.fill())
	}
	v.delete(1)
	require.True(v.t, v.create(), "an empty database must have room")
	require.False(v.t, v.isFull())
	v.restart()
	return first, least
}

func (v *inventory) requireNoTraceOfTheDeleted() {
	v.t.Helper()
	name := regexp.MustCompile(`object-\d{7}`)
	for file, content := range newHarness(v.dir).readFiles(v.t) {
		for _, found := range name.FindAll(content, -1) {
			if _, live := v.stored[string(found)]; !live {
				require.Failf(v.t, "a deleted object has left a trace", "%s holds %s", file, found)
			}
		}
	}
}
