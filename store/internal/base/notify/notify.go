// Package notify wakes goroutines that wait for something to change.
package notify

import "sync"

// Signal wakes the one goroutine that receives from it. Signals that come while
// it is busy merge into one.
type Signal chan struct{}

// NewSignal returns a signal that has not been raised.
func NewSignal() Signal {
	return make(Signal, 1)
}

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Broadcast wakes any number of goroutines. The zero Broadcast is ready to use.
//
// To miss no change, a waiter calls Next before it looks at the state, and
// whoever changes the state calls Notify afterwards.
type Broadcast struct {
	mu   sync.Mutex
	next chan struct{} // nil while nobody waits
}

// Next returns a channel that the next call of Notify closes.
func (b *Broadcast) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Notify wakes all who wait.
func (b *Broadcast) Notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}
