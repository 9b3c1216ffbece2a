package main

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// progress reports long work on stderr, ever less often. Short work says nothing.
type progress struct {
	objects atomic.Int64 // done so far, if the work counts them
	stop    func()
}

func (c *console) startProgress(doing string) *progress {
	const firstWait, longestWait = 2 * time.Second, 30 * time.Second
	var reporter sync.WaitGroup
	began, done := time.Now(), make(chan struct{})
	p := &progress{stop: sync.OnceFunc(func() {
		close(done)
		reporter.Wait()
	})}
	reporter.Go(func() {
		for wait := firstWait; ; wait = min(wait*3/2, longestWait) {
			select {
			case <-done:
				return
			case <-time.After(wait):
			}
			soFar := time.Since(began).Round(time.Second).String()
			if n := p.objects.Load(); n > 0 {
				soFar += ", " + counted(n, "object")
			}
			_, _ = fmt.Fprintf(c, "%s... %s", doing, soFar)
		}
	})
	return p
}

// during runs work that has nothing to count.
func (c *console) during(doing string, work func() error) error {
	defer c.startProgress(doing).stop()
	return work()
}
