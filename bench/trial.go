package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apiserver/pkg/storage"
)

const (
	defaultHistory = 5 * time.Minute
	// waitTimeout is how long a backend may take over something that must happen.
	waitTimeout = 2 * time.Minute
	// loaders is how many writers fill a store, or change all of it.
	loaders = 128
)

// trial is one workload on one backend.
type trial struct {
	Config
	backend Backend
	random  *rand.Rand // for the workload's own goroutine

	ctx        context.Context
	abort      context.CancelCauseFunc // with the first failure
	background sync.WaitGroup

	storage storage.Interface
	stop    func() error // nil while nothing is open

	row     string // being measured; a failure is reported under it
	results []Result
}

// report is called once the row's answers have been checked.
func (t *trial) report(row string, value float64, unit string) {
	t.results = append(t.results, Result{Backend: t.backend.Name, Row: row, Value: value, Unit: unit})
}

func (t *trial) reportTime(row string, d time.Duration) {
	t.report(row, float64(d), "ns/op")
}

// open does not wait for the storage to be ready.
func (t *trial) open(dir string, history time.Duration) error {
	if err := errors.Join(t.close(), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	s, stop, err := t.backend.Open(t.ctx, dir, Resource{t.Kind, history})
	if err == nil {
		t.storage, t.stop = s, stop
	}
	return err
}

func (t *trial) close() error {
	stop := t.stop
	t.storage, t.stop = nil, nil
	if stop == nil {
		return nil
	}
	return stop()
}

func (t *trial) emptyDir() (string, error) {
	dir := filepath.Join(t.Dir, "e") // short, as it may hold a unix socket
	return dir, errors.Join(t.close(), os.RemoveAll(dir))
}

func (t *trial) openEmpty() error {
	dir, err := t.emptyDir()
	if err != nil {
		return err
	}
	return t.openReady(dir, defaultHistory)
}

func (t *trial) openReady(dir string, history time.Duration) error {
	if err := t.open(dir, history); err != nil {
		return err
	}
	return t.await("the storage to be ready", func() bool { return t.storage.ReadinessCheck() == nil })
}

func (t *trial) loadedDir() string {
	return filepath.Join(t.Dir, "l")
}

// openLoaded opens the store of t.Objects, and loads it if no workload before has.
func (t *trial) openLoaded(history time.Duration) error {
	if _, err := os.Stat(t.loadedDir()); err == nil {
		return t.openReady(t.loadedDir(), history)
	}
	if err := t.openReady(t.loadedDir(), history); err != nil {
		return err
	}
	return t.createRange(0, t.Objects, loaders)
}

// openWithSome opens a new store of t.Objects, or of fewer if those are many, and returns how many.
func (t *trial) openWithSome() (objects int, err error) {
	objects = min(t.Objects, 10_000)
	if err := t.openEmpty(); err != nil {
		return 0, err
	}
	return objects, t.createRange(0, objects, loaders)
}

func (t *trial) await(what string, done func() bool) error {
	for deadline := time.Now().Add(waitTimeout); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %v for %s", waitTimeout, what)
		}
		if t.ctx.Err() != nil {
			return t.ctx.Err()
		}
	}
	return nil
}

// inParallel returns when each worker has.
func (t *trial) inParallel(workers int, work func(worker int) error) error {
	var all sync.WaitGroup
	for worker := range workers {
		all.Go(func() { t.abortOnError(work(worker)) })
	}
	all.Wait()
	return context.Cause(t.ctx)
}

func (t *trial) abortOnError(err error) {
	if err != nil {
		t.abort(err)
	}
}

// repeatFor has workers repeat step, with a new number each time, for a duration
// and at least once. It returns how many steps there were, and how many a second.
func (t *trial) repeatFor(workers int, d time.Duration, step func(worker, n int) error) (steps int, rate float64, err error) {
	var next atomic.Int64
	began := time.Now()
	err = t.inParallel(workers, func(worker int) error {
		for {
			if err := step(worker, int(next.Add(1)-1)); err != nil || time.Since(began) >= d || t.ctx.Err() != nil {
				return err
			}
		}
	})
	return int(next.Load()), float64(next.Load()) / time.Since(began).Seconds(), err
}

// heap returns the bytes of Go's live heap.
func heap() float64 {
	var stats goruntime.MemStats
	goruntime.GC()
	goruntime.GC() // which empties the pools
	goruntime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// timings is safe for concurrent use.
type timings struct {
	mu  sync.Mutex
	all []time.Duration
}

func (t *timings) add(d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.all = append(t.all, d)
}

func (t *timings) time(call func() error) error {
	began := time.Now()
	err := call()
	t.add(time.Since(began))
	return err
}

// quantile needs at least one timing.
func (t *timings) quantile(q float64) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	slices.Sort(t.all)
	return t.all[int(math.Ceil(q*float64(len(t.all))))-1]
}
