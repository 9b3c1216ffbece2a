// Package pipeline puts the second half of a long loop on another core.
package pipeline

const batchSize = 512

// Stage passes items, in order, to a function that runs in a goroutine of its own.
type Stage[T any] struct {
	batch   []T
	batches chan []T
	done    chan struct{}
}

// Start starts a stage. Call [Stage.Wait] when there are no more items.
func Start[T any](consume func(T)) *Stage[T] {
	s := &Stage[T]{batches: make(chan []T, 8), done: make(chan struct{})}
	go func() {
		defer close(s.done)
		for batch := range s.batches {
			for _, item := range batch {
				consume(item)
			}
		}
	}()
	return s
}

// Send queues an item. It waits only if the consumer is far behind.
func (s *Stage[T]) Send(item T) {
	s.batch = append(s.batch, item)
	if len(s.batch) == batchSize {
		s.batches <- s.batch
		s.batch = make([]T, 0, batchSize)
	}
}

// Wait returns once each item has been consumed.
func (s *Stage[T]) Wait() {
	s.batches <- s.batch
	close(s.batches)
	<-s.done
}
