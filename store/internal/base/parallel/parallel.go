// Package parallel spreads a long loop over several cores, and has it share them with writers.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// maxWorkers keeps one call from taking all of a large machine.
const maxWorkers = 8

// Ranges cuts [0, n) into ranges of the given size, and calls work with each, from several
// goroutines. They start in order. Once a call returns false, no more start.
//
// A panic in work is raised again in the caller's goroutine.
func Ranges(n, size int, work func(start, end int) bool) {
	if n <= size {
		work(0, n)
		return
	}
	var taken atomic.Int64
	var panicked atomic.Pointer[any]
	stop := func() { taken.Store(int64(n)) }
	worker := func() {
		for yielder := NewYielder(); ; yielder.Yield() {
			start := int(taken.Add(int64(size))) - size
			if start >= n {
				return
			}
			if !work(start, min(start+size, n)) {
				stop()
			}
		}
	}

	var helpers sync.WaitGroup
	for range min((n+size-1)/size, runtime.GOMAXPROCS(0), maxWorkers) - 1 {
		helpers.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					panicked.Store(&cause)
					stop()
				}
			}()
			worker()
		})
	}
	defer func() { // also after a panic here, so that no helper outlives the call
		stop()
		helpers.Wait()
		if cause := panicked.Load(); cause != nil {
			panic(*cause)
		}
	}()
	worker()
}
