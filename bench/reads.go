package bench

import (
	"cmp"
	"errors"
	"os"
	goruntime "runtime"
	"runtime/debug"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/logbook/logbook/bench/internal/sample"
)

// reads are all consistent, by one reader on a quiet store.
func reads(t *trial) error {
	const picks = 1 << 16
	keys := make([]string, min(picks, t.Objects)) // made beforehand, as that takes about as long as a Get
	for i := range keys {
		keys[i] = t.Kind.keyOf(t.random.IntN(t.Objects))
	}
	before := heap()
	t.row = "Heap/after=loading"
	if err := t.openLoaded(defaultHistory); err != nil {
		return err
	}
	if _, err := t.version(); err != nil { // which waits for a cache to have it all
		return err
	}
	t.report(t.row, (heap()-before)/float64(t.Objects), "B/object")

	pages := &pager{trial: t, minObjects: t.Objects, maxObjects: t.Objects}
	rows := []struct {
		name string
		read func(n int) error
	}{
		{"List/all", func(int) error { return errorOf(t.listExpecting(t.Objects, "", t.listOptions())) }},
		{"List/page=500", func(int) error { return pages.next() }},
		{"List/namespace", func(int) error { return t.listNamespace() }},
		{"List/indexed", func(int) error { return t.listIndexed() }},
		{"Get", func(n int) error { return t.get(keys[n%len(keys)]) }},
	}
	for _, row := range rows {
		if err := t.timeReads(row.name, row.read); err != nil {
			return err
		}
	}
	if err := t.timeExactLists(); err != nil {
		return err
	}
	t.report("Heap/after=reads", (heap()-before)/float64(t.Objects), "B/object")
	goruntime.KeepAlive(keys)
	return nil
}

func errorOf[T any](_ T, err error) error {
	return err
}

// timeReads leaves out the first reads, which may fill a cache, build an index or grow the
// heap. The workloads "first-reads" and "reopen" time those.
func (t *trial) timeReads(row string, read func(n int) error) error {
	const minReads = 3
	t.row = row
	if err := read(0); err != nil {
		return err
	}
	if _, err := meanTime(minReads, t.Duration/4, read); err != nil {
		return err
	}
	goruntime.GC()
	mean, err := meanTime(minReads, t.Duration/4, read)
	if err == nil {
		t.reportTime(row, mean)
	}
	return err
}

// meanTime repeats read for a duration, and at least so many times.
func meanTime(minReads int, d time.Duration, read func(n int) error) (_ time.Duration, err error) {
	began, n := time.Now(), 0
	for ; err == nil && (n < minReads || time.Since(began) < d); n++ {
		err = read(n)
	}
	return time.Since(began) / time.Duration(n), err
}

func (t *trial) listNamespace() error {
	return errorOf(t.listExpecting(sample.PerNamespace, sample.Namespace(t.random.IntN(t.Objects)), t.listOptions()))
}

func (t *trial) listIndexed() error {
	options := t.listOptions()
	options.Predicate.Field = fields.OneTermEqualSelector(t.Kind.Field, sample.Subject(t.random.IntN(t.Objects)))
	return errorOf(t.listExpecting(sample.PerSubject, "", options))
}

// timeExactLists reads a version that 100 updates have since passed.
func (t *trial) timeExactLists() (err error) {
	t.row = "List/exact"
	options := t.listOptions()
	options.ResourceVersionMatch = metav1.ResourceVersionMatchExact
	options.ResourceVersion, err = t.version()
	for n := 0; n < 100 && err == nil; n++ {
		err = t.update(t.random.IntN(t.Objects))
	}
	if err != nil {
		return err
	}
	checked := false
	return t.timeReads(t.row, func(int) error {
		old, err := t.listExpecting(t.Objects, "", options)
		if err == nil && !checked && old.generations() > 0 {
			return errors.New("an Exact list has updates made after its version")
		}
		checked = true
		return err
	})
}

// reopen times each start up to its first answer, with the files in the page cache.
func reopen(t *trial) error {
	empty, err := t.emptyDir()
	if err == nil {
		err = t.timeOpen("Open/empty", empty, func() error { return errorOf(t.version()) })
	}
	if _, missing := os.Stat(t.loadedDir()); err == nil && missing != nil {
		err = t.openLoaded(defaultHistory)
	}
	if err == nil {
		err = t.timeOpen("Open/until=get", t.loadedDir(), func() error { return t.get(t.Kind.keyOf(0)) })
	}
	if err == nil {
		err = t.timeOpen("Open/until=indexed-list", t.loadedDir(), t.listIndexed)
	}
	return err
}

func (t *trial) timeOpen(row, dir string, read func() error) error {
	t.row = row
	if err := t.close(); err != nil {
		return err
	}
	debug.FreeOSMemory() // as in a new process
	began := time.Now()
	err := t.open(dir, defaultHistory)
	if err != nil {
		return err
	}
	waitErr := t.await("the first read", func() bool {
		err = read()
		return !apierrors.IsTooManyRequests(err) // which is how a cache says that it is not ready
	})
	err = cmp.Or(waitErr, err)
	if err == nil {
		t.reportTime(row, time.Since(began))
	}
	return err
}
