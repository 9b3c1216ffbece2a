// Package relay puts the second half of a long loop on another core.
package relay

const batchSize = 512

// Relay passes items, in order, to a function that runs in a goroutine of its own.
type Relay[T any] struct {
	batch   []T
	batches chan []T
	done    chan struct{}
}

// To starts one. Call [Relay.Wait] when there are no more items.
func To[T any](consume func(T)) *Relay[T] {
	r := &Relay[T]{batches: make(chan []T, 8), done: make(chan struct{})}
	go func() {
		defer close(r.done)
		for batch := range r.batches {
			for _, item := range batch {
				consume(item)
			}
		}
	}()
	return r
}

// Pass waits only if the consumer is far behind.
func (r *Relay[T]) Pass(item T) {
	if r.batch = append(r.batch, item); len(r.batch) == batchSize {
		r.batches <- r.batch
		r.batch = make([]T, 0, batchSize)
	}
}

// Wait returns once each item has been consumed.
func (r *Relay[T]) Wait() {
	r.batches <- r.batch
	close(r.batches)
	<-r.done
}
