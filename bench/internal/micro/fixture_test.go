package micro

import (
	"context"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/logbook/logbook/bench/internal/sample"
	"github.com/logbook/logbook/store"
)

const subjectField = "involvedObject.name"

// fixture is a database on disk that has the sample Events numbered below objects.
type fixture struct {
	dir     string
	db      *store.DB
	events  *store.Collection[*corev1.Event]
	objects int
	random  *rand.Rand
}

func newFixture(b *testing.B, objects int, options ...store.Option) *fixture {
	b.Helper()
	f := &fixture{dir: b.TempDir(), objects: objects, random: rand.New(rand.NewPCG(1, 1))}
	f.open(b, options...)
	b.Cleanup(func() { require.NoError(b, f.db.Close()) })

	const batch = 1000
	for first := 0; first < objects; first += batch {
		require.NoError(b, f.db.Transact(b.Context(), func(tx *store.Tx) (err error) {
			for i := first; i < min(first+batch, objects) && err == nil; i++ {
				_, err = f.events.In(tx).Create(sample.Event(i))
			}
			return err
		}))
	}
	runtime.GC()
	return f
}

func (f *fixture) open(b *testing.B, options ...store.Option) {
	b.Helper()
	var err error
	f.db, err = store.Open(f.dir, options...)
	require.NoError(b, err)
	f.events, err = store.NewCollection(f.db, store.Resource[*corev1.Event]{
		APIVersion:    "v1",
		Name:          "events",
		Fields:        map[string]func(*corev1.Event) string{subjectField: func(e *corev1.Event) string { return e.InvolvedObject.Name }},
		IndexedFields: []string{subjectField},
	})
	require.NoError(b, err)
}

// randomObject returns the number of an Event that exists.
func (f *fixture) randomObject() int {
	return f.random.IntN(f.objects)
}

func (f *fixture) update(ctx context.Context, i int) error {
	_, err := f.events.Modify(ctx, sample.Namespace(i), sample.Name(i), func(e *corev1.Event) error { e.Count++; return nil })
	return err
}

// check is require.NoError for a timed loop, where that would cost too much.
func check(b *testing.B, err error) {
	if err != nil {
		b.Fatal(err)
	}
}
