package parallel

import (
	"runtime"
	"time"
)

// Yielder lets other goroutines run during a long loop. Without it a writer could wait
// out the loop's time slice at each step of its commit.
type Yielder struct {
	last time.Time
}

// NewYielder is called as the loop begins.
func NewYielder() Yielder {
	return Yielder{time.Now()}
}

// Yield yields if it has not for a while. Each time may wake an idle thread, which is not cheap.
func (y *Yielder) Yield() {
	const interval = 500 * time.Microsecond
	if time.Since(y.last) >= interval {
		runtime.Gosched()
		y.last = time.Now()
	}
}
