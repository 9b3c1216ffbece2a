package bench

import (
	"cmp"
	"fmt"
	goruntime "runtime"
	"sync"
	"sync/atomic"
	"time"
)

// changing reads and writes one resource by turns, and then at once.
func changing(t *trial) error {
	t.row = "List/all/changed"
	objects, err := t.openWithSome()
	if err != nil {
		return err
	}
	updated, err := t.timeChangedLists(objects)
	if err != nil {
		return err
	}
	return t.timeListedUpdates(objects, updated)
}

// timeChangedLists lists everything a moment after every object was updated.
func (t *trial) timeChangedLists(objects int) (updated int, err error) {
	const rounds = 5
	var lists timings
	err = t.expectUpdates(objects, 0)
	for round := 0; round < rounds && err == nil; round++ {
		err = t.inParallel(loaders, func(worker int) (err error) {
			for i := worker; i < objects && err == nil; i += loaders {
				err = t.update(i)
			}
			return err
		})
		updated += objects
		goruntime.GC()
		time.Sleep(t.Duration / 2)

		var all list
		err = cmp.Or(err, lists.time(func() (err error) {
			all, err = t.listExpecting(objects, "", t.listOptions())
			return err
		}))
		err = cmp.Or(err, all.expectUpdates(updated))
	}
	if err == nil {
		t.reportTime(t.row, lists.quantile(0.5))
	}
	return updated, err
}

// timeListedUpdates updates flat out, beside a reader who lists everything and pauses.
func (t *trial) timeListedUpdates(objects, earlierUpdates int) error {
	t.row = "Update/listed"
	var finished atomic.Bool
	var reader sync.WaitGroup
	reader.Go(func() {
		for ; !finished.Load() && t.ctx.Err() == nil; time.Sleep(t.Duration / 4) {
			t.abortOnError(errorOf(t.listExpecting(objects, "", t.listOptions())))
		}
	})
	var writes timings
	updated, rate, err := t.repeatFor(t.Writers, t.Duration, func(_, n int) error {
		return writes.time(func() error { return t.update(n % objects) })
	})
	finished.Store(true)
	reader.Wait()
	if err := cmp.Or(err, t.expectUpdates(objects, earlierUpdates+updated)); err != nil {
		return err
	}
	t.report(t.row, rate, "ops/s")
	t.reportTime("Update/listed/slowest", writes.quantile(1))
	return nil
}

// expectUpdates lists all the objects, and counts the updates that they have had.
func (t *trial) expectUpdates(objects, updates int) error {
	all, err := t.listExpecting(objects, "", t.listOptions())
	return cmp.Or(err, all.expectUpdates(updates))
}

func (l list) expectUpdates(updates int) error {
	if stored := l.generations(); stored != updates {
		return fmt.Errorf("of %d updates, %d are stored", updates, stored)
	}
	return nil
}
