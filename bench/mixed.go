package bench

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/logbook/logbook/bench/internal/sample"
)

// mixed writes at a pace that any backend can keep, beside watchers, readers,
// expiry and compaction. Half the writes are updates, and half are creations with a TTL.
func mixed(t *trial) error {
	const writesPerSecond = 1000
	t.row = "Mixed/write-p99"
	if err := t.openLoaded(2 * t.Duration); err != nil {
		return err
	}
	watchers, err := t.startWatchers()
	if err != nil {
		return err
	}

	var writes timings
	var finished atomic.Bool
	var readers sync.WaitGroup
	readers.Go(func() { t.readUntil(&finished) })
	interval, began, stream := time.Second/writesPerSecond, time.Now(), t.random.Uint64()
	_, _, err = t.repeatFor(t.Writers, 3*t.Duration, func(_, n int) error {
		time.Sleep(time.Until(began.Add(time.Duration(n) * interval)))
		i := rand.New(rand.NewPCG(stream, uint64(n))).IntN(t.Objects)
		if n%2 == 0 {
			watchers.expect(i, 1)
			return writes.time(func() error { return t.update(i) })
		}
		watchers.expect(i, 2) // its creation and its expiry
		obj := t.Kind.New(sample.Namespace(i), fmt.Sprint("brief-", n), "none")
		return writes.time(func() error { return t.storage.Create(t.ctx, t.Kind.key(obj), obj, t.Kind.empty(), 1) })
	})
	finished.Store(true)
	readers.Wait()
	if err := cmp.Or(err, t.await("the watchers to have every event", watchers.hasAll)); err != nil {
		return err
	}
	t.reportTime("Mixed/write-p99", writes.quantile(0.99))
	t.reportTime("Mixed/write-p99.9", writes.quantile(0.999))
	t.reportTime("Mixed/write-slowest", writes.quantile(1))
	return nil
}

// readUntil runs two pagers and a reader of the whole list, each with pauses, until finished.
func (t *trial) readUntil(finished *atomic.Bool) {
	const pagers = 2
	_ = t.inParallel(pagers+1, func(worker int) error { // a failure aborts the trial
		read, pause := (&pager{trial: t, minObjects: t.Objects, maxObjects: math.MaxInt}).next, 10*time.Millisecond
		if worker == pagers {
			read, pause = func() error { return errorOf(t.list("", t.listOptions())) }, t.Duration/2
		}
		for ; !finished.Load(); time.Sleep(pause) {
			if err := read(); err != nil && !apierrors.IsResourceExpired(err) {
				return err
			}
		}
		return nil
	})
}

// watcherSet has watchers of one namespace each; one in a hundred watches all namespaces.
type watcherSet struct {
	expected []atomic.Int64 // events, by namespace; the last counts those of all
	watchers []*countingWatcher
}

type countingWatcher struct {
	expected *atomic.Int64
	received atomic.Int64
}

func (t *trial) startWatchers() (*watcherSet, error) {
	version, err := t.version()
	namespaces := t.Objects / sample.PerNamespace
	a := &watcherSet{expected: make([]atomic.Int64, namespaces+1)}
	for i := 0; i < t.Watchers && err == nil; i++ {
		m, namespace := &countingWatcher{expected: &a.expected[namespaces]}, ""
		if i%100 != 0 {
			m.expected, namespace = &a.expected[i%namespaces], sample.Namespace(i%namespaces*sample.PerNamespace)
		}
		a.watchers = append(a.watchers, m)
		err = t.startWatch(namespace, version, func(watch.EventType, metav1.Object) error {
			if m.received.Add(1) > m.expected.Load() {
				return errors.New("a watch gave more events than there were changes")
			}
			return nil
		})
	}
	return a, err
}

// expect is called before a write in the namespace of object i.
func (a *watcherSet) expect(i int, events int64) {
	a.expected[i/sample.PerNamespace].Add(events)
	a.expected[len(a.expected)-1].Add(events)
}

func (a *watcherSet) hasAll() bool {
	return !slices.ContainsFunc(a.watchers, func(m *countingWatcher) bool { return m.received.Load() < m.expected.Load() })
}
